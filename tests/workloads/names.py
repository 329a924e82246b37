"""Works in functions with given names: names.py JSON, a list of [function, file, blank lines].

A file name is given as the Latin-1 reading of its bytes.
"""

import json
import os
import sys

from harness import pause, work

SECONDS = 0.03


def define(name, file, blank_lines):
    path = file.encode("latin-1")
    scope = {"work": work, "SECONDS": SECONDS}
    source = "\n" * blank_lines + "def template():\n    return work(SECONDS)\n"
    exec(compile(source, os.fsdecode(path) if bytes is not str else path, "exec"), scope)
    function = scope["template"]
    function.__code__ = renamed(function.__code__, name)
    return function


def renamed(code, name):
    """No `def` could spell most of these names."""
    if hasattr(code, "co_qualname"):
        return code.replace(co_name=name, co_qualname=name)
    if hasattr(code, "replace"):
        return code.replace(co_name=name)
    fields = ("argcount kwonlyargcount nlocals stacksize flags code consts names varnames filename "
              "name firstlineno lnotab").split()
    name = name if bytes is not str else name.encode("utf-8")
    return type(code)(*[name if field == "name" else getattr(code, "co_" + field)
                        for field in fields if hasattr(code, "co_" + field)])


def main(wanted):
    functions = [define(*row) for row in json.loads(wanted)]
    pause()
    pause(seconds=[function()["seconds"] for function in functions])


main(*sys.argv[1:])
