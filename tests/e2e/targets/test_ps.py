"""`ps`: every Python process, its build, and whether it can be profiled."""

import json
import shutil
import struct
import subprocess

import pytest

from support.listing import listed
from support.needs import need_python
from support.privileges import as_user, public_program
from support.processes import TIMEOUT_S

WAIT = "import os, platform; os.write(1, ('\"%s\"\\n' % platform.python_version()).encode()); " \
       "os.read(0, 1)"


def start(host, *argv, **options):
    """A waiting interpreter, and the version that it says it has."""
    child = host.spawn(*argv, **options)
    return child, child.receive()


def test_the_version_and_build_are_the_interpreters_own(host, python):
    child, version = start(host, python, "-c", WAIT)
    build = ("free-threaded" if python.free_threaded else
             "debug" if python.name == "debug" else "standard")
    [row] = listed(host)
    assert (row["pid"], row["python"]) == (child.pid, version + "t" * python.free_threaded)
    assert (row["build"], row["threads"]) == (build, 1)
    assert (row["ok"], row["reason"], row["remedy"]) == (True, None, None)


@pytest.mark.pythons("debian")
def test_the_table(host, python):
    script = host.folder / "job.py"
    script.write_text("import threading, time\n"
                      "threading.Thread(target=time.sleep, args=[999], daemon=True).start()\n"
                      + WAIT)
    child, version = start(host, python, script, "--fast")
    titles, row = host.run("ps").stdout.splitlines()
    assert titles.split() == "PID PYTHON BUILD THREADS SERVICE CONTAINER STATUS COMMAND".split()
    assert row.split()[:4] == [str(child.pid), version, "standard", "2"]
    assert row[titles.index("STATUS"):].split() == ["ok", str(python.path), str(script), "--fast"]


@pytest.mark.pythons("3.14")
def test_an_unknown_version_has_a_reason_and_a_remedy(host, python):
    own = int(subprocess.check_output([python, "-c", "import sys; print(sys.hexversion)"]))
    program = host.folder / "python3"
    shutil.copy(python, program)
    program.write_bytes(
        program.read_bytes().replace(struct.pack("=Q", own), struct.pack("=Q", 0x036300f0)))
    start(host, program, "-c", WAIT,
          env={"PYTHONHOME": python.prefix, "LD_LIBRARY_PATH": python.prefix / "lib"})
    [row] = listed(host)
    assert (row["python"], row["ok"]) == ("3.99.0", False)
    assert row["reason"] == "Python 3.99.0 is not a supported version"
    assert row["remedy"].startswith("Use CPython")
    assert f"{row['reason']}. {row['remedy']}" in host.run("ps").stdout


@pytest.mark.pythons("debian")
def test_a_hostile_command_line_stays_text(host, python):
    start(host, python, "-c", WAIT, b"\x1b[2J\n\xff\xc2\x9b")
    table, as_json = host.run("ps").stdout, host.run("ps", "--json").stdout
    assert len(table.splitlines()) == 2
    assert table.replace("\n", "").isprintable() and as_json.replace("\n", "").isprintable()
    assert json.loads(as_json)[0]["command_line"].endswith("\x1b[2J\n\ufffd\x9b")


@pytest.mark.pythons("debian")
def test_selectors(host, python):
    children = {word: start(host, python, "-c", WAIT, word)[0] for word in ("red", "blue")}
    assert [row["pid"] for row in listed(host, "--match", " blue$")] == [children["blue"].pid]
    assert listed(host, "--pod", "none") == []
    refused = host.run("ps", "--match", "(")
    assert (refused.returncode, refused.stdout) == (2, "")


@pytest.mark.pythons("3.14")
def test_spawned_workers_share_their_parents_service(host, python):
    script = host.folder / "farm.py"
    script.write_text("""\
import multiprocessing, time
def work():
    print('"up"', flush=True)
    time.sleep(999)
if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=work).start()
""")
    start(host, python, script)
    services = [row["service"] for row in listed(host)]
    assert len(services) >= 2 and len(set(services)) == 1, services


def test_nothing_is_listed_where_no_python_runs(host):
    result = host.run("ps")
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 1)
    assert "no Python process" in result.stderr


def test_a_user_sees_their_own_processes_and_is_told_of_the_rest(host):
    program, python = public_program(host), need_python("debian")
    start(host, python, "-c", WAIT)
    own, _ = start(host, *as_user(4242), python, "-c", WAIT, cwd="/", env={"PYTHONPATH": ""})
    ps = host.spawn(*as_user(4242), program, "ps", "--json", stderr=subprocess.PIPE)
    output, errors = ps.popen.communicate(timeout=TIMEOUT_S)
    assert [row["pid"] for row in json.loads(output)] == [own.pid]
    assert b"sudo" in errors and ps.wait() == 0
