"""Dumps line tables for tools/decode_lines, with the interpreter's own line for each byte.

    line_tables.py stdlib|dict|module|small TABLES EXPECTED
"""

import dis
import glob
import os
import struct
import sys
import warnings

from harness import report

# enum line_format
FORMAT = sum(sys.version_info >= version for version in [(3, 0), (3, 10), (3, 11)])
PACKAGES = ["asyncio", "collections", "email", "importlib", "json", "logging", "unittest"]


def stdlib_sources():
    root = os.path.dirname(os.__file__)
    for folder in [""] + PACKAGES:
        for path in sorted(glob.glob(os.path.join(root, folder, "*.py"))):
            with open(path, "rb") as source:
                yield path, source.read()


def dict_source(lines):
    return "table = {\n" + "".join("    'k%d': f(%d),\n" % (i, i) for i in range(lines)) + "}\n"


def module_source(lines):
    return "".join("v = v + %d\n" % (i % 100) for i in range(lines))


def code_objects(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            for inner in code_objects(constant):
                yield inner


def line_ranges(code):
    if hasattr(code, "co_lines"):
        return code.co_lines()
    size = len(code.co_code)
    starts = [start for start in dis.findlinestarts(code) if start[0] < size]
    ends = [offset for offset, _ in starts[1:]] + [size]
    return [(start, end, line) for (start, line), end in zip(starts, ends)]


def request(code):
    table = code.co_linetable if FORMAT >= 2 else code.co_lnotab
    return struct.pack("=iiII", FORMAT, code.co_firstlineno, len(table), len(code.co_code)) + table


def answer(code):
    lines = b"".join(struct.pack("=i", line or 0) * (end - start)
                     for start, end, line in line_ranges(code))
    # 3.10's table can stop short of trailing instructions that have no line.
    return lines.ljust(4 * len(code.co_code), b"\0")


def main(kind, tables_path, expected_path):
    warnings.simplefilter("ignore")
    sources = {
        "stdlib": stdlib_sources,
        "dict": lambda: [("dict", dict_source(25000))],
        "module": lambda: [("module", module_source(70000))],
        "small": lambda: [("small", module_source(70))],
    }[kind]()
    index = []
    with open(tables_path, "wb") as tables, open(expected_path, "wb") as expected:
        for path, source in sources:
            for code in code_objects(compile(source, path, "exec")):
                tables.write(request(code))
                expected.write(answer(code))
                index.append([path, code.co_name, len(code.co_code)])
    report(codes=index)


if __name__ == "__main__":
    main(*sys.argv[1:])
