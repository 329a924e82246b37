"""A failure names its real cause, and following its advice works."""

import re
import subprocess

import pytest

from support import made_up
from support.made_up import Tick
from support.paths import PROGRAM, ROOT, SANITIZED
from support.processes import TIMEOUT_S, Child
from support.profiler import run
from support.pythons import MATRIX

DEBIAN = MATRIX["debian"]
STORED = ROOT / "tests" / "data" / "release-0.1.0" / "stored"
MIB = 1 << 20
COMMANDS = {
    "report": ["report", STORED / "cpu.pb.gz", "-o", "out.html"],
    "history": ["report", STORED / "history", "-o", "out.folded"],
    "diff": ["diff", STORED / "cpu.pb.gz", STORED / "cpu.pb.gz", "-o", "out.pb.gz"],
    "dump": ["dump", "--all", "--native"],
    "ps": ["ps"],
    "doctor": ["doctor"],
    "record": ["record", "-o", "out.folded", "--", "true"],
    "agent": ["agent", "-d", "0.1", "--data-dir", "history", "--listen", "127.0.0.1:9999"],
}


def run_limited(limit, *args, cwd, namespace=None):
    """Returns the status, and all that was printed."""
    with Child(["prlimit", limit, PROGRAM, *args], stderr=subprocess.STDOUT, cwd=cwd,
               namespace=namespace) as child:
        output, _ = child.popen.communicate(timeout=TIMEOUT_S)
    return child.popen.returncode, output.decode()


def raise_until_it_works(limits, remedy, *args, **options):
    """Returns how many limits were too low."""
    for count, limit in enumerate(limits):
        status, output = run_limited(limit, *args, **options)
        if status == 0:
            assert "no Python process" not in output
            return count
        if "error while loading shared libraries" not in output:
            assert status == 1 and remedy in output, f"{limit}: {output}"
            assert not re.search("hung mount|Linux 5.10|Boot with|Install it|another path", output)
    pytest.fail(f"{limit} is still too low: {output}")


@pytest.fixture
def in_host(host):
    if SANITIZED:
        pytest.skip("the sanitizers need descriptors and address space of their own")
    host.start(DEBIAN, "multitude.py", 0, 0)
    return {"cwd": host.folder, "namespace": host.namespace}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_low_soft_limit_on_open_files_is_raised(in_host, command):
    status, output = run_limited("--nofile=5:", *COMMANDS[command], **in_host)
    assert status == 0, output


def test_a_command_gets_the_limits_that_we_were_given(lab):
    limits = ["cat", "/proc/self/limits"]
    expected = subprocess.check_output(["prlimit", "--nofile=32:", *limits], text=True)
    status, output = run_limited("--nofile=32:", "record", "-q", "-o", "out.folded", "--", *limits,
                                 cwd=lab.folder)
    assert (status, output) == (0, expected)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_low_hard_limit_on_open_files_is_named(in_host, command):
    limits = [f"--nofile={it}" for it in [4, 5, 6, 7, 8, 10, 32, 1024]]
    assert raise_until_it_works(limits, "`ulimit -n`", *COMMANDS[command], **in_host) > 0


@pytest.mark.parametrize("command", ["dump", "ps", "doctor", "record", "agent"])
def test_a_low_limit_on_address_space_is_named(in_host, command):
    limits = [f"--as={it * MIB}" for it in [6, 8, 12, 24, 32, 48, 4096]]
    raise_until_it_works(limits, "`ulimit -v`", *COMMANDS[command], **in_host)


def test_a_process_is_not_called_missing_for_lack_of_a_descriptor(in_host, host):
    record = ["record", "-d", "0.01", "-p", host.start(DEBIAN, "multitude.py", 0, 0).pid]
    # The limits that matter are the few just below what suffices, and bisection ends on them.
    too_low, enough = 0, 1024
    while enough - too_low > 1:
        limit = (too_low + enough) // 2
        failed, _ = run_limited(f"--nofile={limit}", *record, **in_host)
        too_low, enough = (limit, enough) if failed else (too_low, limit)
    limits = [f"--nofile={it}" for it in [*range(enough - 3, enough), 1024]]
    assert raise_until_it_works(limits, "`ulimit -n`", *record, **in_host) > 0


def test_a_dump_needs_little_address_space(in_host, host):
    dump = ["dump", "--tasks", "-l", "-p", host.start(DEBIAN, "multitude.py", 5000, 0).pid]
    status, output = run_limited(f"--as={64 * MIB}", *dump, **in_host)
    assert status == 0, output


@pytest.mark.parametrize("option, remedy", [("--as", "`ulimit -v`"), ("--data", "`ulimit -d`")])
@pytest.mark.parametrize("command", ["report", "diff"])
def test_no_memory_for_a_file_is_named(tmp_path, command, option, remedy):
    if SANITIZED:
        pytest.skip("the sanitizers need address space of their own")
    (tmp_path / "in").write_text("".join(f"main;f{it:01000} 1\n" for it in range(8000)))
    limits = [f"{option}={it * MIB}" for it in [12, 24, 32, 48, 64, 1024]]
    assert raise_until_it_works(limits, remedy, command, "in", "in", "-o", "out.pb.gz",
                                cwd=tmp_path) > 0


def test_a_limit_on_the_size_of_files_is_named(tmp_path):
    assert raise_until_it_works(["--fsize=100", "--fsize=unlimited"], "`ulimit -f`",
                                *COMMANDS["report"], cwd=tmp_path) == 1


@pytest.mark.parametrize("format", ["text", "collapsed", "pprof", "html", "svg", "speedscope",
                                    "chrometrace", "sentry", "otlp"])
@pytest.mark.parametrize("name", ["cpu.pb.gz", "io.pb.gz", "memory.pb.gz", "calls.pb.gz",
                                  "stacks.folded", "negative"])
def test_a_format_that_cannot_hold_a_profile_names_one_that_can(tmp_path, name, format):
    path = STORED / name
    if name == "negative":
        path = made_up.save(tmp_path / "in", [Tick(None, "a", -1), Tick(None, "b")])
    done = run("report", path, "-f", format, "-o", tmp_path / "out")
    if done.returncode == 0:
        return
    assert ("--timeline" in done.stderr) == (name == "cpu.pb.gz"), done.stderr
    advised = re.search(r"[Ww]rite ((?:\w+(?:, | or ))*?\w+)(?:\.|, which)", done.stderr)
    for other in re.split(", | or ", advised[1]):
        assert run("report", path, "-f", other, "-o", tmp_path / "out").returncode == 0
