"""Large outputs cost little memory, and what is written can be read."""

import gzip
import json
import random
import shutil
import subprocess

import pytest

from support import made_up
from support.paths import PROGRAM, SANITIZED
from support.profiler import run
from support.pythons import MATRIX

DEBIAN = MATRIX["debian"]
MIB = 1 << 20
# A child's peak starts at its parent's size, so the parent is a small process.
METER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"""


def peak_bytes(lab, *args):
    if SANITIZED:
        pytest.skip("the sanitizers multiply the memory")
    meter = lab.spawn(DEBIAN, "-Sc", METER, PROGRAM, *args, stderr=subprocess.DEVNULL)
    return int(meter.read_line())


@pytest.mark.parametrize("tasks, threads", [(10_000, 0), (0, 300)])
def test_a_dump_as_json_takes_no_more_memory_than_as_text(lab, tasks, threads):
    dump = ["dump", "--tasks", "-p", lab.start(DEBIAN, "multitude.py", tasks, threads).pid]
    assert peak_bytes(lab, *dump, "--json") < peak_bytes(lab, *dump) + 8 * MIB


@pytest.mark.parametrize("flags", [["--tasks", "--locals"], ["--tasks", "--group"], []])
def test_a_dump_as_json_is_indented_ascii(lab, flags):
    text = lab.run("dump", "--json", "-p", lab.start(DEBIAN, "multitude.py", 2, 1).pid,
                   *flags).stdout
    name = r'"a\"\\/\b\f\n\r\t\u001B\u00E9\u2028\uD83D\uDC0D"'
    assert name in text
    assert text.lower() == json.dumps(json.loads(text), indent=2).lower() + "\n"


@pytest.mark.parametrize("flags", [["--json"], []])
def test_a_long_dump_reports_a_full_disk_once(lab, flags):
    child = lab.start(DEBIAN, "multitude.py", 0, 5)
    with open("/dev/full", "wb") as full:
        done = lab.run("dump", "-p", child.pid, *flags, stdout=full)
    assert (done.returncode, done.stderr.count("No space left")) == (1, 1), done.stderr


@pytest.fixture
def scratch(tmp_path):
    """A folder whose large files do not outlast the test."""
    yield tmp_path
    shutil.rmtree(tmp_path)


def succeed(*args):
    done = run(*args)
    assert done.returncode == 0, done.stderr
    return done


def count_samples(path):
    rows = succeed("report", path, "--sample-type", "samples", "-f", "raw").stdout.splitlines()
    return sum(int(row.rsplit(" ", 1)[1]) for row in rows)


def save_long_names(path, first, count, random_bytes):
    """Each name takes 1 MiB, and a merge holds it twice. Only its random part resists gzip."""
    with open(path, "w") as file:
        for number in range(first, first + count):
            name = random.Random(number).randbytes(random_bytes).hex()
            print(f"{name:x<{MIB}} 1", file=file)
    return path


def is_readable(path):
    done = run("report", path, "--focus", "^none$")
    assert done.returncode == 0 or "cannot read" in done.stderr, done.stderr
    return done.returncode == 0


def test_a_stack_too_deep_for_the_pprof_reader_gets_a_warning(scratch):
    (scratch / "in").write_text("main" + ";f" * 70_000 + " 3\n")
    done = succeed("report", scratch / "in", "-o", scratch / "out.pb.gz")
    assert "cannot read" in done.stderr and "Write collapsed stacks" in done.stderr
    assert not is_readable(scratch / "out.pb.gz")
    assert "warning" not in succeed("report", scratch / "in", "-o", scratch / "out.folded").stderr
    assert count_samples(scratch / "out.folded") == 3


@pytest.mark.slow
def test_collapsed_stacks_of_300_mib_are_read_back(scratch):
    root = "|".join(["f" * 4096] * 256)
    made_up.save(scratch / "in", [made_up.Tick(None, f"{root}|leaf{it}") for it in range(300)])
    assert "warning" not in succeed("report", scratch / "in", "-o", scratch / "out.folded").stderr
    assert (scratch / "out.folded").stat().st_size > 300 * MIB
    succeed("report", scratch / "out.folded", "--focus", "leaf299", "-o", scratch / "one.folded")
    assert count_samples(scratch / "one.folded") == 1


@pytest.mark.slow
def test_a_merge_that_unpacks_to_280_mib_is_read_back(scratch):
    inputs = [save_long_names(scratch / f"in{it}", it, 70, 16384) for it in [0, 70]]
    assert "warning" not in succeed("report", *inputs, "-o", scratch / "out.pb.gz").stderr
    assert is_readable(scratch / "out.pb.gz")


@pytest.mark.slow
@pytest.mark.parametrize("command, count", [("report", 70), ("diff", 135)])
def test_a_file_that_packs_too_well_gets_a_warning_whose_advice_works(scratch, command, count):
    inputs = [save_long_names(scratch / f"in{it}", it, count, 8) for it in [0, count]]
    warning = succeed(command, *inputs, "-o", scratch / "out.pb.gz").stderr
    assert "cannot read" in warning and "gzip -dc" in warning
    assert "gzip -dc" in run("report", scratch / "out.pb.gz").stderr
    with gzip.open(scratch / "out.pb.gz") as packed, open(scratch / "plain", "wb") as plain:
        shutil.copyfileobj(packed, plain)
    assert is_readable(scratch / "plain")


@pytest.mark.slow
def test_collapsed_stacks_beyond_the_limit_get_a_warning(scratch):
    root = "|".join(["f" * 4096] * 256)
    made_up.save(scratch / "in", [made_up.Tick(None, f"{root}|leaf{it}") for it in range(1030)])
    warning = succeed("report", scratch / "in", "-f", "raw", "-o", "/dev/null").stderr
    assert "more than 1024 MiB" in warning and "split -C" in warning
