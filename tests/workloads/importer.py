"""Imports a module and calls its run(), if it has one: importer.py FOLDER MODULE."""

import importlib
import sys

from harness import pause


def main(folder, name):
    sys.path.insert(0, folder)
    pause()
    module = importlib.import_module(name)
    pause(truths=module.run() if hasattr(module, "run") else module.truths)


main(*sys.argv[1:])
