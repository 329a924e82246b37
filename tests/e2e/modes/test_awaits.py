"""--mode await: known times, who stands under whom, and what is ready or idle."""

import time

import pytest

from support.folded import Stacks, is_whole, names
from support.frameworks import with_loops
from support.pythons import MATRIX, since

AWAIT = ("--mode", "await")
RATE_HZ = 99  # the default, since the estimates must hold at it


def on(*default):
    """Runs a test on these interpreters, and in `make test-all` on the others that have tasks."""
    slow = [pytest.param(name, marks=pytest.mark.slow)
            for name in since(3, 8) if name not in default]
    return pytest.mark.pythons(*default, *slow)


def own(stack):
    """The workload's functions, from the root, and the final state."""
    return " ".join([*(frame.bare_name for frame in stack if frame.file == "awaiters.py"),
                     stack[-1].name])


def record_still(lab, child, *flags):
    """A short recording of tasks that do not move. Returns it, and how many stand in each stack."""
    recorder = lab.recorder("-p", child.pid, *AWAIT, *flags, rate_hz=RATE_HZ)
    time.sleep(0.25)
    recording = recorder.stop()
    return recording, count_tasks(recording.stacks)


def count_tasks(stacks, key=own):
    """Every task has the same time, so the least of all is that of one."""
    by_key = Stacks()
    for stack, count in stacks.items():
        by_key[key(stack)] += count
    return {name: count / min(by_key.values()) for name, count in by_key.items()}


def assert_times(lab, child, tolerance, *flags, settling_s=0):
    recorder = lab.recorder("-p", child.pid, *AWAIT, *flags, rate_hz=RATE_HZ)
    time.sleep(settling_s)
    truth = child.turn()["seconds"]
    recording = recorder.stop()
    found = {name: recording.seconds(recording.stacks.through(name)) for name in truth}
    print({name: f"{found[name]:.1f} of {truth[name]:.1f} s" for name in truth})
    assert found == pytest.approx(truth, abs=tolerance * sum(truth.values()))
    assert "warning" not in recording.stderr
    return recording


@on("3.12")
def test_known_times_of_20_tasks(lab, python):
    recording = assert_times(lab, lab.start(python, "awaiters.py", "timed", "asyncio", 20, 2), 0.05)
    assert {own(stack).rpartition(" ")[0] for stack in recording.stacks.through("database")} == {
        "timed orders order database timed_sleep"}


@on("3.13")
def test_known_times_in_a_fork(lab, python):
    assert_times(lab, lab.start(python, "awaiters.py", "forked", "asyncio", 20, 2), 0.05, "-s")


@pytest.mark.slow
@on("3.14")
def test_known_times_of_10000_tasks(lab, python):
    recording = assert_times(lab, lab.start(python, "awaiters.py", "timed", "asyncio", 10000, 2.5),
                             0.1)
    assert recording.stats["awaits"]["readings"] < recording.stats["samples"] / 100
    assert "estimated from" in recording.stderr


@pytest.mark.often("3.14")
@on("3.10", "3.14")
def test_short_lived_tasks_among_10000_parked_ones(lab, python):
    child = lab.start(python, "awaiters.py", "brief", "asyncio", 10000, 3)
    recording = assert_times(lab, child, 0.1)
    parked = recording.seconds(recording.stacks.through("forever"))
    assert parked == pytest.approx(10000 * recording.stats["duration_ns"] / 1e9, rel=0.15)


@on()
def test_20_old_workers_among_10000_parked_tasks(lab, python):
    assert_times(lab, lab.start(python, "awaiters.py", "few", "asyncio", 10000, 4), 0.1)


@pytest.mark.slow
@pytest.mark.pythons("3.9", "3.14")
def test_100000_parked_tasks_hide_20_old_workers_only_at_first(lab, python):
    child = lab.start(python, "awaiters.py", "few", "asyncio", 100000, 8)
    assert_times(lab, child, 0.1, settling_s=2)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["3.8", "debian", "3.12", "3.14"])
@pytest.mark.parametrize("scene, count, tolerance", [("timed", 20, 0.05), ("timed", 10000, 0.1),
                                                     ("brief", 10000, 0.1)])
def test_known_times_under_uvloop(lab, name, scene, count, tolerance):
    assert_times(lab, lab.start(with_loops(name), "awaiters.py", scene, "uvloop", count, 3),
                 tolerance)


@pytest.mark.parametrize("name, parked, seconds, tolerance", [
    ("3.12", 0, 2, 0.05),
    *(pytest.param(name, *case, marks=pytest.mark.slow)
      for name in ["3.8", "debian", "3.12", "3.14"] for case in [(0, 3, 0.05), (10000, 5, 0.1)])])
def test_known_times_of_greenlets(lab, name, parked, seconds, tolerance):
    recording = assert_times(lab, lab.start(with_loops(name), "greenlet_waits.py", parked, seconds),
                             tolerance)
    assert {names(stack) for stack in recording.stacks.through("database")} == {
        ("connection", "database", "timed_sleep", "sleep")}


FAMILY = {
    "by_gather left": 1, "by_gather right": 1, "by_nested_gather left": 1,
    "by_nested_gather right": 1, "by_wait_for left": 1, "by_wait_for_task left": 1,
    "by_wait left": 1, "by_wait right": 1, "by_shield left": 1, "by_await left": 1,
    "by_python_task by_await left": 1, "by_as_completed left": 1, "by_as_completed right": 1,
    "with_tenant": 1, "first_sharer shared": 1}
GROUPS = {"by_group left": 1, "by_group by_gather left": 1, "by_group by_gather right": 1,
          "beside_group": 1, "in_group": 1}
CHILDLESS = {"second_sharer [await]": 1, "by_gather_of_futures [await]": 1, "knot knot [await]": 2}


def check_family(lab, python, version, loop):
    recording, found = record_still(lab, lab.start(python, "awaiters.py", "family", loop),
                                    "--context-var", "tenant")
    chains = {**FAMILY, **(GROUPS if version >= (3, 11) else {})}
    assert found == {**{f"{chain} forever [await]": n for chain, n in chains.items()}, **CHILDLESS}
    tenant = lab.run("report", recording.pprof_path, "--where", "tenant=acme", "-f", "collapsed")
    assert count_tasks(Stacks.parse(tenant.stdout)) == {"with_tenant forever [await]": 1}


@on("3.8", "debian", "3.14t", "3.15")
def test_a_child_stands_once_under_the_chain_that_awaits_it(lab, python):
    check_family(lab, python, python.version, "asyncio")


@pytest.mark.parametrize("name", [pytest.param("3.8", marks=pytest.mark.slow), "3.14"])
def test_children_under_uvloop(lab, name):
    check_family(lab, with_loops(name), MATRIX[name].version, "uvloop")


def check_runnable(lab, python, loop):
    child = lab.start(python, "awaiters.py", "hogged", loop)
    recorder = lab.recorder("-p", child.pid, *AWAIT, rate_hz=RATE_HZ)
    child.turn()
    assert count_tasks(recorder.stop().stacks) == {
        "yielder [runnable]": 1, "woken [runnable]": 1, "oversleeper [runnable]": 1,
        "unstarted [runnable]": 1, "left forever [await]": 1}


@on("3.13")
def test_a_task_that_waits_for_its_turn_is_runnable(lab, python):
    check_runnable(lab, python, "asyncio")


@pytest.mark.slow
def test_runnable_under_uvloop(lab):
    check_runnable(lab, with_loops("3.12"), "uvloop")


@on("3.10")
def test_each_running_loop_has_its_own_thread(lab, python):
    child = lab.start(python, "awaiters.py", "several", "asyncio")
    recording, _ = record_still(lab, child, "-s", "--group-by", "thread")
    found = count_tasks(recording.stacks.through("forever"),
                        key=lambda stack: stack[0].name.strip("]").split()[-1])
    assert found == {"MainThread": 1, "two": 2, "three": 3}
    assert (recording.stats["processes"], recording.stats["awaits"]["processes"]) == (2, 1)


@on()
def test_a_chain_that_keeps_changing_is_right_or_marked(lab, python):
    recording, _ = lab.profile(python, "awaiters.py", "restless", "asyncio", 1.5, flags=AWAIT)
    paths = [["path_a", *["down_a"] * 4], ["path_b", *["down_b"] * 6]]
    # A child is its own root for the moment in which its parent still runs.
    right = {"restless", "restless fidget", "path_b", "fidget",
             *(" ".join(["restless", "fidget", *path]) for path in paths), "restless fidget path_b"}
    whole = recording.stacks.where(is_whole)
    wrong = whole.where(lambda stack: own(stack).rpartition(" ")[0] not in right)
    print(recording.stats["losses"], wrong)
    assert whole.through("down_a").total() > 100 and whole.through("down_b").total() > 100
    assert wrong.total() <= max(1, whole.total() / 1000), wrong


@on("3.12")
def test_hide_idle_leaves_out_those_that_wait_for_work(lab, python):
    recording, found = record_still(lab, lab.start(python, "awaiters.py", "idlers", "asyncio"))
    busy = {"left forever [await]": 1, "take_lock [await]": 1, "call_backend [await]": 1}
    assert found == {**busy, "[await]": 1, "consume [await]": 1, "await_stop [await]": 1,
                     "handle read_request [await]": 1}
    for saved in [recording.pprof_path, recording.pprof_path.with_name("out.folded")]:
        shown = lab.run("report", saved, "--hide-idle", "-f", "collapsed")
        assert count_tasks(Stacks.parse(shown.stdout)) == busy


@pytest.mark.pythons("3.7", "3.12")
def test_a_process_without_tasks_is_explained(lab, python):
    result = lab.run("record", *AWAIT, "--", python, "-c", "import time; time.sleep(0.2)")
    assert result.returncode == 0 and "no target ran an event loop" in result.stderr
    assert ("needs 3.8 or later" in result.stderr) == (python.version < (3, 8))


@pytest.mark.parametrize("flags", [["--timeline"], ["-o", "out.trace.json"]])
def test_a_timeline_is_refused(lab, flags):
    result = lab.run("record", *AWAIT, *flags, "--", "true", cwd=lab.folder)
    assert result.returncode == 2 and "has no timeline" in result.stderr
