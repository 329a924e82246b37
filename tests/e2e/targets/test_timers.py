"""Timers run in the targets' cgroups where that is cheaper, and no sample is lost by it."""

import os
import time

import pytest

from support.cgroups import scopes, wait_for_cgroup_timers
from support.needs import missing
from support.paths import WORKLOADS
from support.processes import wait_until
from support.truth import assert_found

pytestmark = pytest.mark.pythons("3.12")
MAX_CGROUPS = 16


def wanderer(lab, cgroups, python, *scenario, cgroup="home"):
    return cgroups.move(lab.start(python, "wanderer.py", *scenario), cgroup)


def record_in_cgroups(lab, *args, count=1, **options):
    return wait_for_cgroup_timers(lab.recorder("-v", *args, **options), count)


def pids(children):
    return "-p", ",".join(str(child.pid) for child in children)


def timers_of(recording):
    return recording.stats["timers"]["scope"], recording.stats["timers"]["reason"]


def test_a_target_in_a_cgroup_has_its_timers_there(lab, cgroups, python):
    child = wanderer(lab, cgroups, python, "stay")
    recorder = record_in_cgroups(lab, "-p", child.pid)
    truths = child.turn()["truths"]
    recording = wait_for_cgroup_timers(recorder).stop()
    assert_found(recording, *truths)
    assert timers_of(recording) == ("cgroups", "cheaper")
    assert recording.stats["timers"]["cgroups"] == 1
    assert recording.stats["timers"]["changes"] == len(scopes(recorder))
    assert 0 < recording.stats["timers"]["in_cgroups_ns"] < recording.stats["duration_ns"]
    assert recording.stats["timers"]["gap_ns"] == 0


@pytest.mark.parametrize("selector", [[], ["--match", "wanderer"]], ids=["alone", "selector"])
def test_all_keeps_timers_on_every_cpu(host, cgroups, python, selector):
    wanderer(host, cgroups, python, "stay")
    recording = host.recorder("--all", *selector, "-d", "1500ms").finish()
    assert timers_of(recording) == ("host", "all")
    assert recording.stats["timers"]["changes"] == 0


def test_a_target_in_the_root_cgroup_has_timers_on_every_cpu(lab, cgroups, python):
    if cgroups.top.parent.stat().st_ino != 1:
        missing("the tests do not run in the root cgroup", optional=True)
    child = lab.start(python, "wanderer.py", "stay")
    recording, report = lab.record(child)
    assert_found(recording, *report["truths"])
    assert timers_of(recording) == ("host", "root_cgroup")


@pytest.mark.parametrize("scenario", ["move", "move_thread", "move_child", "clone_child"])
def test_what_leaves_the_cgroup_keeps_its_samples(lab, cgroups, python, scenario):
    home, away = cgroups.make("threads/home"), cgroups.make("threads/away")
    is_v1 = (home / "tasks").exists()
    if is_v1 and scenario == "clone_child":
        missing("a child cannot be born into a cgroup of version 1", optional=True)
    for folder in (home, away) if scenario == "move_thread" and not is_v1 else ():
        (folder / "cgroup.type").write_text("threaded")
    child = wanderer(lab, cgroups, python, scenario, away, cgroup="threads/home")
    recorder = record_in_cgroups(lab, "-p", child.pid, "-s")
    truths = child.turn()["truths"]
    recording = recorder.stop()
    assert_found(recording, *truths)
    assert scopes(recorder)[:2] == [1, None]
    assert recording.stats["timers"]["gap_ns"] > 0


def test_the_timers_follow_a_command_whose_cgroup_is_then_removed(lab, cgroups, python):
    recorder = lab.recorder("-v", "--", *cgroups.prefix("first"), python, WORKLOADS / "wanderer.py",
                            "move", cgroups.make("second"))
    recorder.receive()
    truths = wait_for_cgroup_timers(recorder).turn()["truths"]
    cgroups.make("first").rmdir()
    wait_until(lambda: None in scopes(recorder), "the timers to widen")
    truths += wait_for_cgroup_timers(recorder).turn()["truths"]
    recorder.popen.stdin.close()
    assert_found(recorder.finish(), *truths)


def test_a_move_while_the_profiler_cannot_run_is_told(lab, cgroups, python):
    child = wanderer(lab, cgroups, python, "move", cgroups.make("away"))
    recorder = record_in_cgroups(lab, "-p", child.pid)
    with recorder.stopped():
        [truth] = child.turn()["truths"]
    recording = recorder.stop()
    assert recording.stats["timers"]["gap_ns"] >= truth["seconds"] * 1e9
    assert "s of its samples may be missing" in recording.stderr


def test_timers_that_cannot_be_replaced_in_time_keep_the_rate(lab, cgroups, python):
    """The first timer on a CPU has a shorter period, which chance may make nearly whole."""
    child = wanderer(lab, cgroups, python, "stay")
    for _ in range(3):
        recorder = record_in_cgroups(lab, "-p", child.pid)
        with recorder.stopped():
            truths = child.turn()["truths"]
        assert_found(recorder.stop(), *truths)


@pytest.mark.parametrize("scenario", ["short_threads", "short_children"])
def test_runs_shorter_than_a_period_get_their_share(lab, cgroups, python, scenario):
    child = wanderer(lab, cgroups, python, scenario)
    recorder = record_in_cgroups(lab, "-p", child.pid, "-s", rate_hz=199)
    truths = child.turn()["truths"]
    recording = recorder.stop()
    assert_found(recording, *truths)
    assert recording.stats["timers"]["gap_ns"] == 0


@pytest.mark.slow
def test_cgroups_that_run_for_less_than_a_period_get_their_share(lab, cgroups, python):
    """A timer that began with a whole period would never tick here."""
    children = [wanderer(lab, cgroups, python, "sip_each_cpu", cgroup=f"home{index}")
                for index in range(8)]
    found = expected = 0
    while expected < 100:
        recorder = record_in_cgroups(lab, *pids(children), count=len(children), rate_hz=149)
        truths = [truth for child in children for truth in child.turn()["truths"]]
        expected += recorder.rate_hz * sum(truth["seconds"] for truth in truths)
        found += recorder.stop().stacks.through("work").total()
    assert found == pytest.approx(expected, rel=0.25)


def test_nested_cgroups_tick_once(lab, cgroups, python):
    children = [wanderer(lab, cgroups, python, "stay", cgroup=name)
                for name in ("outer/middle/inner", "outer", "outer-too")]
    recorder = record_in_cgroups(lab, *pids(children), count=2)
    truths = children[0].turn()["truths"]
    assert_found(recorder.stop(), *truths)


@pytest.mark.parametrize("count, descriptors", [(MAX_CGROUPS + 1, 1024), (1, 256)])
def test_too_many_cgroups_keep_timers_on_every_cpu(lab, cgroups, python, count, descriptors):
    children = [wanderer(lab, cgroups, python, "stay", cgroup=f"fleet/{index}")
                for index in range(count)]
    recorder = lab.recorder(*pids(children), prefix=["prlimit", f"--nofile={descriptors}"])
    truths = children[-1].turn()["truths"]
    recording = recorder.stop()
    assert_found(recording, *truths)
    assert timers_of(recording) == ("host", "too_many")


@pytest.mark.slow
def test_changes_of_the_timers_neither_lose_nor_leak(lab, cgroups, python):
    """The target works without a pause, and is moved whenever the timers have settled."""
    def descriptors():
        return len(os.listdir(f"/proc/{recorder.pid}/fd"))

    child = wanderer(lab, cgroups, python, "work_until_told")
    recorder = record_in_cgroups(lab, "-p", child.pid, rate_hz=499)
    at_first = descriptors()
    child.resume()
    for name in "second", "third":
        changes = len(scopes(recorder))
        cgroups.move(child, name)
        wait_until(lambda: scopes(recorder)[changes:][:2] == [None, 1], "the timers to follow")
    truths = child.turn()["truths"]
    wait_until(lambda: descriptors() <= at_first, "the descriptors to be closed", timeout_s=5)
    recording = recorder.stop()
    assert recording.seconds(recording.stacks.through("work")) == pytest.approx(
        sum(truth["seconds"] for truth in truths), rel=0.05)


def test_frequent_switches_widen_the_timers_until_they_end(lab, cgroups, python):
    cpu = min(os.sched_getaffinity(0))
    game = cgroups.move(lab.start(python, "rally.py", cpu, cpu, cgroups.make("partner")), "home")
    recorder = record_in_cgroups(lab, "-p", game.pid, rate_hz=499)
    assert "cgroup_attach_task" in recorder.tracepoints
    wait_until(lambda: game.turn() and None in scopes(recorder), "the timers to widen")
    recording = wait_for_cgroup_timers(recorder).stop()
    assert recording.stacks.through("play")
    assert recording.stats["timers"]["gap_ns"] == 0


def test_a_target_that_always_switches_keeps_timers_on_every_cpu(lab, cgroups, python):
    cpu = min(os.sched_getaffinity(0))
    game = cgroups.move(lab.start(python, "rally.py", cpu, cpu, cgroups.make("partner")), "home")
    game.popen.stdin.write(b"\n" * 1000)
    game.receive()
    recorder = lab.recorder("-p", game.pid, rate_hz=99)
    time.sleep(1.5)
    wait_until(lambda: "cgroup_attach_task" not in recorder.tracepoints, "the watching to end")
    recording = recorder.stop()
    assert timers_of(recording) == ("host", "cheaper")
    assert recording.stats["timers"]["changes"] == 0


def test_a_selector_finds_a_job_in_a_cgroup_without_timers(host, cgroups, python):
    recorder = record_in_cgroups(host, "--match", r"job\.py", count=0)
    job = host.spawn(*cgroups.prefix("new"), python, WORKLOADS / "job.py", "errand", "+0.1")
    truth = job.receive()
    assert_found(recorder.stop(), truth)


def test_a_selector_finds_a_process_that_is_moved_into_its_cgroup(host, cgroups, python):
    child = wanderer(host, cgroups, python, "stay", cgroup="elsewhere")
    recorder = record_in_cgroups(host, "--cgroup", cgroups.make("chosen"), count=0)
    cgroups.move(child, "chosen")
    wait_until(lambda: child.turn() and scopes(recorder)[-1] == 1, "the process to be chosen")
    assert recorder.stop().stacks.through("work")


def test_a_selector_finds_a_process_that_renames_itself_without_timers(host, cgroups, python):
    script = ("import ctypes, harness\n"
              "start = int(open('/proc/self/stat').read().split()[47])\n"
              "harness.pause()\n"
              "ctypes.memmove(start, b'renamed', 7)\n"
              "while True: harness.pause(**harness.work(0.1))\n")
    child = host.spawn(python, "-c", script)
    child.receive()
    cgroups.move(child, "home")
    recorder = record_in_cgroups(host, "--match", "^renamed", count=0)
    wait_until(lambda: child.turn() and scopes(recorder)[-1] == 1, "the process to be chosen")
    assert recorder.stop().stacks.through("work")


def test_wall_time_is_whole_with_timers_in_cgroups(lab, cgroups, python):
    child = wanderer(lab, cgroups, python, "stay")
    recorder = record_in_cgroups(lab, "-p", child.pid, "--mode", "wall", rate_hz=499)
    before = time.monotonic()
    [truth] = child.turn()["truths"]
    elapsed = time.monotonic() - before
    recording = recorder.stop()
    assert recording.stats["timers"]["in_cgroups_ns"] > 0
    seconds = recording.seconds(recording.stacks.through("work"))
    assert 0.9 * truth["seconds"] < seconds < 1.1 * elapsed


@pytest.mark.parametrize("home, timers", [("box", "cgroups"), ("box/inner", "cgroups"),
                                          ("beside", "host")])
def test_a_profiler_that_sees_only_the_cgroups_of_its_namespace(lab, cgroups, python, home, timers):
    child = wanderer(lab, cgroups, python, "stay", cgroup=home)
    kind = "cgroup -o perf_event" if (cgroups.top / "tasks").exists() else "cgroup2"
    remount = (f"mount -t tmpfs none /sys/fs/cgroup && mount -t {kind} none /sys/fs/cgroup"
               ' && exec "$@"')
    box = [*cgroups.prefix("box"), "unshare", "--cgroup", "--mount", "sh", "-c", remount, "sh"]
    recorder = lab.recorder("-v", "-p", child.pid, prefix=box)
    wait_until(lambda: scopes(recorder) or "cannot tie" in recorder.stderr, "a choice of timers")
    truths = child.turn()["truths"]
    recording = recorder.stop()
    assert_found(recording, *truths)
    assert bool(recording.stats["timers"]["in_cgroups_ns"]) == (timers == "cgroups")
    assert (recording.stats["timers"]["reason"] == "unavailable") == (timers == "host")
