"""Wall time: every moment of a thread is counted once, and under the right kind of wait."""

import re
import time
from pathlib import Path

import pytest

from bench.meters import Memory
from support.paths import SANITIZED
from support.processes import wait_until
from support.waits import (assert_blocked_throughout, assert_kinds_agree,
                           assert_long_waits_have_their_own_stacks, seconds_by_kind)

WALL = ("--mode", "wall")


@pytest.mark.pythons("3.14", rest="slow")
def test_each_kind_of_wait_has_its_time(lab, python):
    recording, truth = lab.profile(python, "waits.py", "kinds", 0.3, lab.folder, flags=WALL)
    assert_kinds_agree(recording, truth["ledger"])


@pytest.mark.pythons("2.7", rest="slow")
def test_threads_that_never_wake_are_counted(lab, python):
    recording, _ = lab.profile(python, "waits.py", "blocked", 1.5, flags=WALL)
    assert_blocked_throughout(recording)


@pytest.mark.slow
@pytest.mark.pythons("3.12")
def test_short_waits_are_thinned_without_bias(lab, python):
    child = lab.start(python, "waits.py", "flurry", 5)
    recording, truth = lab.record(child, *WALL, rate_hz=499)
    elapsed = sum(truth["spent"].values())
    for site, seconds in truth["spent"].items():
        found = recording.seconds(recording.stacks.through(site))
        print(f"{site}: {(found - seconds) / elapsed:+.2%}")
        assert found == pytest.approx(seconds, abs=0.05 * elapsed), site
    assert recording.seconds(recording.stacks.through("flurry")) == pytest.approx(
        recording.stats["duration_ns"] / 1e9, rel=0.02)
    print(f"{recording.stats['waits_walked']} of {truth['count']} waits walked")
    assert 0 < recording.stats["waits_walked"] <= 3 * recording.stats["samples"]


@pytest.mark.often("debian")
@pytest.mark.pythons("debian", "3.10")
def test_a_long_wait_among_short_ones_has_its_own_stack(lab, python):
    assert_long_waits_have_their_own_stacks(lab, python, 3)


@pytest.mark.slow
@pytest.mark.pythons("debian")
def test_thousands_of_threads_that_wake_at_once(lab, python):
    recording, _ = lab.record(lab.start(python, "waits.py", "crowd", 5, 4000), *WALL, rate_hz=99)
    stats = recording.stats
    assert stats["samples"] == pytest.approx(4001 * 99 * stats["duration_ns"] / 1e9, rel=0.05)
    assert stats["samples_lost"] < 0.01 * stats["samples"], stats["losses"]


@pytest.mark.slow
@pytest.mark.skipif(SANITIZED, reason="the sanitizers keep freed memory")
@pytest.mark.pythons("3.12")
def test_the_memory_for_reading_thousands_of_threads_is_given_back(lab, python):
    child = lab.start(python, "scaled.py", 1, 4000, 200)
    recorder = lab.recorder("-p", child.pid, *WALL, rate_hz=99)

    def has_shrunk():
        used = Memory.read(recorder.host_pid)
        return used.resident > 64 << 20 and used.anonymous < 24 << 20

    wait_until(has_shrunk, "the memory to rise with the stacks, and to fall again")
    assert recorder.stop().stacks.through("serve").total() > 4000


@pytest.mark.pythons("debian")
def test_waits_keep_their_stacks_while_nobody_drains(lab, python):
    child = lab.start(python, "waits.py", "flurry", 2)
    recorder = lab.recorder("-p", child.pid, *WALL, "--timeline", rate_hz=9999)
    with recorder.stopped():
        child.turn()
    stats = recorder.stop().stats
    assert stats["losses"]["table_full"] == 0 and stats["samples"] > 20000, stats


@pytest.mark.pythons("3.13")
def test_a_stopped_process_waits(lab, python):
    child = lab.start(python, "spin.py", 3600)
    child.resume()
    recorder = lab.recorder("-p", child.pid, *WALL)
    with child.stopped():
        status = Path(f"/proc/{child.pid}/status")
        while "(stopped)" not in status.read_text():
            time.sleep(0.001)
        began = time.monotonic()
        time.sleep(1.5)
        stopped = time.monotonic() - began
    recording = recorder.stop()
    found, elapsed = seconds_by_kind(recording, "<module>"), recording.stats["duration_ns"] / 1e9
    assert found["[other wait]"] == pytest.approx(stopped, abs=0.05 * elapsed), recording.stacks
    assert found.total() == pytest.approx(elapsed, rel=0.02)


@pytest.mark.pythons("3.14")
@pytest.mark.parametrize("mode, attaches", [("cpu", False), ("gil", False), ("wall", True)])
def test_only_waits_take_the_schedulers_path(lab, python, mode, attaches):
    recorder = lab.recorder("-p", lab.start(python, "spin.py", 1).pid, "--mode", mode)
    tracepoints = recorder.tracepoints
    assert "sched_process_exec" in tracepoints
    hot = {name for name in tracepoints if re.match("sched_(switch|wak)", name)}
    assert bool(hot) == attaches, tracepoints
    assert recorder.stop().stats["mode"] == mode
