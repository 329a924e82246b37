"""Command lines as people type them for py-spy."""

import json
import re
import subprocess
import time

import pytest

from support.needs import need_peer, need_program
from support.paths import PY_SPY
from support.profiler import run
from support.terminal import Terminal

pytestmark = pytest.mark.pythons("debian")

SPAN = r"last [1-9]\d* s"
JOB = """\
import sys
print("to stdout", sys.argv[1:], repr(sys.stdin.read()) if "read" in sys.argv else "")
print("to stderr", file=sys.stderr)
sys.exit(3 if "fail" in sys.argv else 0)
"""


@pytest.fixture
def record(lab):
    (lab.folder / "job.py").write_text(JOB)
    return lambda *args: lab.run("record", *args, cwd=lab.folder)


@pytest.mark.parametrize("command", ["record", "top", "dump"])
def test_each_option_in_py_spys_help_is_in_ours(command):
    def options(text):
        return set(re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", text, re.M))

    theirs = options(subprocess.check_output([need_peer(PY_SPY), command, "-h"], text=True))
    assert ("-p", "--pid") in theirs
    assert theirs - options(run(command, "-h").stdout) <= {("-c", "--core")}


@pytest.mark.parametrize("line, arguments", [
    ("-o out.svg PYTHON job.py", []),
    ("PYTHON job.py 7 top -o out.svg -r 200 -s", ["7", "top"]),
    ("-o out.svg PYTHON job.py a -- -d 1 --", ["a", "-d", "1", "--"]),
])
def test_a_program_needs_no_dashes(lab, record, python, line, arguments):
    done = record(*(python if word == "PYTHON" else word for word in line.split()))
    assert (done.returncode, done.stdout) == (0, f"to stdout {arguments} \n"), done.stderr
    assert "<svg" in (lab.folder / "out.svg").read_text()


def test_capture_shows_the_output_only_of_a_failure(record, python):
    done = record("--capture", "-o", "out.svg", "--", python, "job.py")
    assert (done.returncode, done.stdout) == (0, "") and "to std" not in done.stderr
    done = record("--capture", "-o", "out.svg", "--", python, "job.py", "read", "fail")
    assert (done.returncode, done.stdout) == (3, "")
    assert "to stdout ['read', 'fail'] ''\n" in done.stderr and "to stderr\n" in done.stderr


@pytest.mark.parametrize("flags", [["--gil", "--idle"], ["-ig"]])
def test_gil_overrides_idle(lab, record, python, flags):
    done = record(*flags, "--stats", "stats.json", python, "job.py")
    assert done.returncode == 0 and "--idle adds nothing to --gil" in done.stderr
    assert list(json.loads((lab.folder / "stats.json").read_text())["modes"]) == ["gil"]


def test_a_shortened_command_and_a_hexadecimal_pid(lab, python):
    pid = lab.start(python, "spin.py").pid
    done = lab.run("du", "-j", "-p", hex(pid))
    assert {thread["pid"] for thread in json.loads(done.stdout)} == {pid}


@pytest.mark.slow
def test_a_long_delay_holds_the_view_still(lab, python):
    need_program("tmux")
    terminal = Terminal(lab, 120).launch("top", "--delay", "3600", "-p",
                                         lab.start(python, "cashier.py").pid)
    spans = set()
    # Only two updates come at half a second or later, where the default has one each second.
    for pause_s in (0, 1.2, 1.2):
        time.sleep(pause_s)
        spans.add(re.search(SPAN, terminal.expect(SPAN))[0])
    assert len(spans) <= 2
