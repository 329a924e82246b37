"""Interpreters that are embedded, disguised, upgraded under us, or built in another way.

Free-threaded, old, debug and musl builds are in the matrix, and so in test_stacks.py.
"""

import os
import shutil
import struct
import subprocess

import pytest

from support.needs import missing, need_program, need_python
from support.paths import PYINSTALLER, TOOLS, WORKLOADS
from support.processes import environment
from support.truth import assert_found

WITH_LIBRARY = ("2.7", "3.6", "3.8", "3.10", "debian", "3.12", "3.14", "3.14t")
WORK = "import harness\ndef {0}(): harness.report(**harness.work({1}))\n{0}()"


def home(python):
    return {"PYTHONHOME": python.prefix}


def copy_of(python, path):
    """A copy of the executable, and the environment in which it finds its libraries."""
    shutil.copy(python, path)
    return path, {**home(python), "LD_LIBRARY_PATH": python.prefix / "lib"}


def assert_found_by_all(host, child):
    recorder = host.recorder("--all")
    truth = child.turn()
    assert_found(recorder.stop(), truth)


@pytest.mark.pythons("3.13", "3.14", "3.15")
def test_jit(lab, python):
    recording, truth = lab.profile(python, "hot_loop.py", env={"PYTHON_JIT": "1"})
    assert truth["compiled"]
    assert_found(recording, truth)
    assert recording.stacks.through("hot").total() >= 0.9 * recording.stacks.total()


@pytest.mark.often("3.8", "3.14")
@pytest.mark.pythons(*WITH_LIBRARY)
def test_a_host_that_loads_libpython_during_the_recording(host, python):
    child = host.spawn(TOOLS / "embed", python.library, WORK.format("plugin", 0.4),
                       "harness.pause()", env=home(python))
    child.receive()
    assert_found_by_all(host, child)


@pytest.mark.often("3.14")
@pytest.mark.pythons("2.7", "3.8", "debian", "3.14")
@pytest.mark.parametrize("step", ["new", "restart"])
def test_a_host_that_changes_interpreter(lab, python, step):
    child = lab.spawn(TOOLS / "embed", python.library, "import harness; harness.pause()",
                      WORK.format("before", 0.1), step, WORK.format("after", 0.1),
                      "harness.pause()", env=home(python))
    child.receive()
    child.turn()
    recorder = lab.recorder("-p", child.pid)
    truths = [child.turn(), child.receive()]
    assert_found(recorder.stop(), *truths)


@pytest.mark.pythons("debian")
def test_uwsgi(host, python):
    host.spawn(need_program("uwsgi"), "--plugin", "python3", "--http-socket", "127.0.0.1:8000",
               "--master", "--processes", 2, "--threads", 2, "--module", "shop",
               stderr=subprocess.DEVNULL)
    client = host.start(python, "client.py", 8000, *["/catalogue", "/checkout"] * 4)
    recorder = host.recorder("--all")
    truths = client.turn()["truths"]
    assert_found(recorder.stop(), *truths)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    if not PYINSTALLER.exists():
        missing("PyInstaller is not installed: run `make pythons`")
    folder = tmp_path_factory.mktemp("bundle")
    subprocess.run([PYINSTALLER, "--onefile", "--log-level=WARN", "--name=tool",
                    WORKLOADS / "spin.py"], cwd=folder, check=True,
                   env=environment({"PYINSTALLER_CONFIG_DIR": folder}))
    return folder / "dist" / "tool"


@pytest.mark.slow
def test_pyinstaller_bundle(host, bundle):
    child = host.spawn(bundle, 0.2, env={"TMPDIR": host.folder})
    child.receive()
    assert_found_by_all(host, child)


@pytest.mark.pythons("2.7", "3.8", "debian", "3.14")
def test_renamed_and_retitled(host, python):
    program, env = copy_of(python, host.folder / "postgres")
    child = host.start(program, "disguise.py", "retitle", env=env)
    with open(f"/proc/{child.host_pid}/cmdline") as file:
        assert file.read().rstrip("\0") == "db: writer"
    assert_found_by_all(host, child)


def test_a_program_that_is_only_called_python(lab):
    child = lab.spawn(shutil.copy("/bin/sh", lab.folder / "python3.12"), "-c", "echo {}; read _")
    child.receive()
    result = lab.run("record", "-p", child.pid, "-d", 1)
    assert result.returncode == 1
    assert "not" in result.stderr and "Python" in result.stderr


def upgrade(path, successor):
    os.unlink(path)
    if successor:
        shutil.copy(successor, path)


@pytest.mark.pythons("3.8", "debian")
@pytest.mark.parametrize("replaced", [False, True], ids=["deleted", "replaced"])
def test_upgraded_executable(host, python, replaced):
    program, env = copy_of(python, host.folder / "python3")
    child = host.start(program, "spin.py", 0.1, env=env)
    upgrade(program, replaced and need_python("3.13"))
    assert_found_by_all(host, child)


@pytest.mark.pythons("2.7", "3.12")
@pytest.mark.parametrize("replaced", [False, True], ids=["deleted", "replaced"])
def test_upgraded_library(host, python, replaced):
    library = shutil.copy(python.library, host.folder)
    env = {**home(python), "LD_LIBRARY_PATH": python.prefix / "lib"}
    child = host.spawn(TOOLS / "embed", library, "import spin; spin.main(0.1)", env=env)
    child.receive()
    child.turn()
    upgrade(library, replaced and need_python("3.13").library)
    assert_found_by_all(host, child)


@pytest.mark.pythons("3.8")
def test_another_version_written_over_a_known_executable(host, python):
    """The file keeps its inode, so that only its content and its times tell."""
    recorder = host.recorder("--all")
    truths = []
    for name, each in [("old", python), ("new", need_python("3.13"))]:
        program, env = copy_of(each, host.folder / "python3")
        job = host.spawn(program, WORKLOADS / "job.py", name, "+0.4", env=env)
        truths.append(job.receive())
        job.wait()
    assert_found(recorder.stop(), *truths)


@pytest.mark.parametrize("own, other", [
    ("2.7", "3.12"), ("3.8", "3.8"), ("debian", "debian"), ("3.14", "3.10")])
def test_a_second_libpython_that_was_never_initialised(lab, own, other):
    assert_found(*lab.profile(need_python(own), "disguise.py", "load", need_python(other).library))


@pytest.mark.pythons("2.7", "3.8", "debian", "3.14")
def test_stray_mappings_of_the_interpreter(lab, python):
    path = python.library if python.name == "2.7" else python.path
    assert_found(*lab.profile(python, "disguise.py", "map_again", path))


def claim_version(python, minor, path):
    """Writes a copy of a 3.13+ executable with another minor version in each version constant."""
    hexversion = int(subprocess.check_output([python, "-c", "import sys; print(sys.hexversion)"]))
    program, env = copy_of(python, path)
    claimed = hexversion & ~0xff0000 | minor << 16
    program.write_bytes(
        program.read_bytes().replace(struct.pack("=Q", hexversion), struct.pack("=Q", claimed)))
    return program, env


@pytest.mark.pythons("3.14")
def test_an_unknown_version_is_named_and_skipped(host, python):
    program, env = claim_version(python, 99, host.folder / "python3")
    future = host.start(program, "spin.py", 0.1, env=env)
    known = host.start(python, "lives.py", "fork")
    recorder = host.recorder("--all")
    future.turn()
    truths = known.turn()["truths"]
    recording = recorder.stop()
    assert "3.99" in recording.stderr
    assert recording.stats["processes_skipped"] == 1
    assert not recording.stacks.through("outer")
    assert_found(recording, *truths)
