"""Makes functions that differ in one respect, each where the last one lay in memory.

    reuse.py [SECONDS DEPTH]: each lives for SECONDS, with DEPTH frames above it.
"""

import marshal
import sys
import types

from harness import pause, work  # noqa: F401 (the generated code calls work)

SECONDS, DEPTH = map(float, sys.argv[1:] or [0.03, 0])
# name, file, blank lines before the definition, blank lines inside it
VARIANTS = [("run", "<one>", 0, 0), ("fun", "<one>", 0, 0), ("fun", "<two>", 0, 0),
            ("fun", "<two>", 5, 0), ("fun", "<two>", 5, 3), ("run", "<two>", 5, 3),
            ("run", "<six>", 5, 3), ("run", "<six>", 5, 1)]


def frozen(name, file, before, inside):
    scope = {}
    source = ("\n" * before + "def %s(step):\n" % name + "\n" * inside +
              "    return work(SECONDS, step)\n")
    exec(compile(source, file, "exec"), scope)
    return marshal.dumps(scope[name].__code__)


def witness(number):
    """A leaf whose name tells which variant is really running."""
    scope = {}
    exec("def witness_%d():\n    for _ in range(2000): pass" % number, scope)
    return scope["witness_%d" % number]


def main(depth):
    if depth:
        return main(depth - 1)
    blobs = [frozen(*variant) for variant in VARIANTS]
    steps = [witness(number) for number in range(len(blobs))]
    truths, addresses = [], []
    pause()
    for blob, step in zip(blobs, steps):
        function = types.FunctionType(marshal.loads(blob), globals())
        addresses.append(id(function.__code__))
        truths.append(function(step))
        del function
    pause(truths=truths, addresses=addresses)


main(DEPTH)
