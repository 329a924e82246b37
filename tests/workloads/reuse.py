"""Makes functions that differ in one respect, each where the last one lay in memory."""

import marshal
import types

from harness import pause, work  # noqa: F401 (the generated code calls work)

SECONDS = 0.03
# name, file, blank lines before the definition, blank lines inside it
VARIANTS = [("run", "<one>", 0, 0), ("fun", "<one>", 0, 0), ("fun", "<two>", 0, 0),
            ("fun", "<two>", 5, 0), ("fun", "<two>", 5, 3), ("run", "<two>", 5, 3),
            ("run", "<six>", 5, 3), ("run", "<six>", 5, 1)]


def frozen(name, file, before, inside):
    scope = {}
    source = "\n" * before + "def %s():\n" % name + "\n" * inside + "    return work(SECONDS)\n"
    exec(compile(source, file, "exec"), scope)
    return marshal.dumps(scope[name].__code__)


def main():
    blobs = [frozen(*variant) for variant in VARIANTS]
    truths, addresses = [], []
    pause()
    for blob in blobs:
        function = types.FunctionType(marshal.loads(blob), globals())
        addresses.append(id(function.__code__))
        truths.append(function())
        del function
    pause(truths=truths, addresses=addresses)


main()
