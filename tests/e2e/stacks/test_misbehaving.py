"""A target that misbehaves loses its own samples at worst, and its neighbour none."""

import subprocess
from dataclasses import replace

import pytest

from support.folded import Stacks
from support.needs import need_program, need_python
from support.paths import SANITIZED, WORKLOADS
from support.tracing import assert_moved
from support.truth import assert_found

MAX_MEMORY_BYTES = 96 << 20


def record_beside_a_neighbour(host, culprit, *flags):
    """Both work at once. Returns the recording."""
    neighbour = host.start(need_python("3.12"), "spin.py", 0.2)
    recorder = host.recorder("--all", "--group-by", "process", *flags)
    culprit.resume()
    truth = neighbour.turn()
    culprit.receive()
    recording = recorder.stop()
    waiting = recording.stacks.through("[runnable]")
    assert_found(replace(recording, stacks=Stacks(recording.stacks - waiting)), truth)
    assert recording.stats["peak_rss_bytes"] < MAX_MEMORY_BYTES or SANITIZED
    return recording


def assert_readers_survive(host, culprit):
    for command in (["dump", "--locals", "--tasks", "--native"], ["ps"],
                    ["trace", "--call", "absent", "-d", 1]):
        selection = [] if command == ["ps"] else ["-p", culprit.pid]
        result = host.run(*command, *selection)
        assert result.returncode == 0 or (result.returncode == 1 and result.stderr), result
        assert "Sanitizer" not in result.stderr and len(result.stdout) < 1 << 20
    culprit.turn()


@pytest.mark.often("3.14")
@pytest.mark.pythons("3.8", "3.14", rest="slow")
@pytest.mark.parametrize("damage, losses", [
    ("cyclic_frames", ["too_deep", "unreadable"]), ("cyclic_threads", ["thread_not_found"]),
    ("absurd_lengths", ["name_unreadable", "unreadable"])])
def test_a_damaged_interpreter(host, python, damage, losses):
    if python.version < (3, 8) or python.name in ("musl", "debug"):
        pytest.skip("the damage is made with ctypes, in a release build of 3.8 or later")
    culprit = host.start(python, "misbehaving.py", damage)
    culprit.turn()
    for mode in ("cpu", "wall") if damage == "cyclic_frames" else ("cpu",):
        stats = record_beside_a_neighbour(host, culprit, "--mode", mode).stats
        assert sum(stats["losses"][loss] for loss in losses) > 100, stats
    assert_readers_survive(host, culprit)


@pytest.mark.pythons("3.14")
def test_false_offsets_in_memory_do_no_harm(host, python):
    """The table is read from the file."""
    culprit = host.start(python, "misbehaving.py", "false_offsets")
    culprit.turn()
    assert record_beside_a_neighbour(host, culprit).stacks.through("false_offsets").total() > 100
    assert_readers_survive(host, culprit)


def test_a_false_runtime(host):
    program = host.folder / "python3.11"
    subprocess.run([need_program("cc"), "-rdynamic", "-o", program, WORKLOADS / "impostor.c"],
                   check=True)
    culprit = host.spawn(program)
    culprit.receive()
    stats = record_beside_a_neighbour(host, culprit).stats
    assert stats["processes"] == 2 and stats["samples_lost"] > 100
    assert_readers_survive(host, culprit)


@pytest.mark.often("3.14")
@pytest.mark.pythons("debian", "3.14")
def test_a_storm_of_forks_and_execs(host, python):
    culprit = host.start(python, "misbehaving.py", "storm")
    assert record_beside_a_neighbour(host, culprit).stats["processes"] > 400


@pytest.mark.slow
@pytest.mark.pythons("3.14")
def test_a_million_code_objects_leave_room_for_others(host, python):
    culprit = host.start(python, "misbehaving.py", "flood", 1000000)
    neighbour = host.start(python, "volumes.py", "transfers", host.folder)
    recorder = host.recorder("--all", "--mode", "io")
    culprit.resume()
    truth = neighbour.turn()
    culprit.receive()
    recording = recorder.stop()
    assert_moved(recording.stacks, truth)
    assert recording.stats["losses"]["profile_full"] > 0, recording.stats
    assert recording.stats["peak_rss_bytes"] < 1 << 30 or SANITIZED
