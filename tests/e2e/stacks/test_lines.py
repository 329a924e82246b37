"""The line decoders agree with the interpreter on every instruction."""

import subprocess
from array import array

import pytest

from support.paths import TOOLS, WORKLOADS
from support.processes import Child

# The first and last release of each table format.
FORMAT_EDGES = ("2.7", "3.6", "3.9", "3.10", "3.11", "3.15")


def compare(python, kind, folder):
    """Returns the interpreter's line for each byte of bytecode, once ours are the same."""
    tables, answers = folder / "tables", folder / "expected"
    with Child([python, WORKLOADS / "line_tables.py", kind, tables, answers]) as dumper:
        codes = dumper.receive()["codes"]
    decoded = subprocess.run([TOOLS / "decode_lines"], input=tables.read_bytes(), check=True,
                             stdout=subprocess.PIPE).stdout
    ours, expected = array("i", decoded), array("i", answers.read_bytes())
    start = 0
    for path, name, size in codes:
        if ours[start:start + size] != expected[start:start + size]:
            at = next(i for i in range(start, start + size) if ours[i] != expected[i])
            pytest.fail(f"{name} in {path}, offset {at - start}: {ours[at]}, not {expected[at]}")
        start += size
    assert start == len(ours) == len(expected)
    return expected


@pytest.mark.often("3.8", "3.10", "3.14")
@pytest.mark.pythons(*FORMAT_EDGES, "3.8", "3.12", "3.13", "3.14", rest="slow")
def test_standard_library(python, tmp_path):
    assert len(compare(python, "stdlib", tmp_path)) > 500_000


@pytest.mark.often("3.10", "3.11")
@pytest.mark.pythons(*FORMAT_EDGES, rest="slow")
@pytest.mark.parametrize("kind, lines", [("dict", 25_000), ("module", 70_000)])
def test_huge_code(python, kind, lines, tmp_path):
    assert len(set(compare(python, kind, tmp_path))) >= lines
