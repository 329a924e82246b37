"""Locks, deadlocks and the views of `dump`, held against what the threads themselves recorded."""

import json
import re

import pytest

from support.paths import WORKLOADS
from support.processes import wait_until
from support.pythons import MATRIX, since

DEBIAN = MATRIX["debian"]


def dump(lab, child, *flags):
    result = lab.run("dump", "--json", "-p", child.pid, *flags)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def once_waiting(lab, child, waiters):
    """The threads by name, once these wait for locks."""
    def look():
        threads = {thread["thread_name"]: thread for thread in dump(lab, child)}
        return all(threads[name]["lock"] for name in waiters) and threads

    return wait_until(look, f"{sorted(waiters)} to wait for locks", timeout_s=20)


def assert_waits(threads, truth, expected):
    """`expected` has each waiter's kind of lock, its name, and its holder."""
    assert {name for name, thread in threads.items() if thread["lock"]} == set(expected)
    for waiter, (kind, name, holder) in expected.items():
        lock = threads[waiter]["lock"]
        assert (lock["kind"], lock["name"]) == (kind, name), waiter
        assert threads[waiter]["lock_holder"] == (holder and truth["tids"][holder]), waiter
        taken = lock["taken_at"] and [lock["taken_at"]["name"], lock["taken_at"]["line"]]
        assert taken == truth["taken"].get(holder), waiter


def deadlocked(threads):
    return {name for name, thread in threads.items() if thread["deadlocked"]}


CYCLE = {
    "reserve": ("RLock", "ledger_lock", "refund"),
    "refund": ("Lock", "stock_lock", "reserve"),
    "victim": ("Lock", "stock_lock", "reserve"),
    "far victim": ("Lock", "lock", "victim"),
}


@pytest.mark.pythons(*since(3, 8))
def test_waiters_have_their_locks_holders_and_lines(lab, python):
    expected = {
        **CYCLE,
        "a": ("Lock", "Account.lock", "b"),
        "b": ("Lock", "Account.lock", "a"),
        "patient": ("Lock", "Account.lock", "impatient"),
        "impatient": ("Lock", "Account.lock", "patient"),
        "twice": ("Lock", "lock", "twice"),
        "wants bare": ("Lock", "lock", None),
        "wants lent": ("Lock", "lock", None),
        "wants owned": ("RLock", "lock", "owner"),
        "wants ready": ("Lock", "ready", "notifier"),
    }
    child = lab.start(python, "locks.py", "cycle", "accounts", "alone", "unknown", "conditions")
    threads = once_waiting(lab, child, expected)
    truth = child.turn()
    del truth["taken"]["owner"]  # acquire() leaves no line
    assert_waits(threads, truth, expected)
    assert deadlocked(threads) == {"reserve", "refund", "a", "b", "twice"}
    assert [name for name in expected if threads[name]["lock"]["has_timeout"]] == ["impatient"]


@pytest.mark.pythons(*since(3, 8))
def test_import_locks(lab, python):
    expected = {
        "guard": ("module lock", "locked_module", "importer"),
        "importer": ("Lock", "import_guard", "guard"),
        "late": ("import lock", None, "finder"),
    }
    (lab.folder / "locked_module.py").write_text("import __main__\n__main__.in_module()\n")
    child = lab.start(python, "locks.py", "imports",
                      env={"PYTHONPATH": f"{lab.folder}:{WORKLOADS}"})
    once_waiting(lab, child, ["guard", "importer"])
    child.turn()
    threads = once_waiting(lab, child, expected)
    assert_waits(threads, child.turn(), expected)
    assert deadlocked(threads) == {"guard", "importer"}


@pytest.mark.parametrize("flags", [[], ["--group"], ["--hide-idle", "--my-code"]])
def test_a_deadlock_is_printed_first_and_then_its_victims(host, flags):
    host.start(DEBIAN, "stuck.py", "pool", 5)
    child = host.start(DEBIAN, "locks.py", "pool", "cycle")
    threads = once_waiting(host, child, CYCLE)
    taken = child.turn()["taken"]
    first, rest = host.run("dump", "--all", *flags).stdout.split("\n\n", 1)
    cycle, victims = first.split("It holds up 2 more threads:\n")
    assert cycle.startswith(f"Deadlock in process {child.pid} ")
    for waiter in "reserve", "refund":
        kind, name, holder = CYCLE[waiter]
        assert re.search(
            rf'"{waiter}" in .*\n +waits for {name} \({kind} 0x\w+\)\n +held by Thread \d+ '
            rf'"{holder}", taken in \S*{holder} \(locks.py:{taken[holder][1]}\)\n', cycle)
    assert re.findall(r'^  Thread \d+ "(.*)" in', victims, re.M) == ["far victim", "victim"]
    listed = re.findall(r'"(.*)": ', rest)
    assert [set(listed[:2]), set(listed[2:4])] == [deadlocked(threads), {"victim", "far victim"}]
    assert list(threads)[0] == "MainThread", "JSON has the oldest thread first"


def test_a_stopped_process_shows_its_deadlock_and_its_timeouts(lab):
    child = lab.start(DEBIAN, "locks.py", "accounts")
    waiters = ["a", "b", "patient", "impatient"]
    once_waiting(lab, child, waiters)
    with child.stopped():
        assert deadlocked(once_waiting(lab, child, waiters)) == {"a", "b"}
    assert deadlocked(once_waiting(lab, child, waiters)) == {"a", "b"}


def assert_no_deadlock(lab, python, dumps):
    child = lab.start(python, "locks.py", "contention")
    holders = 0
    for _ in range(dumps):
        threads = dump(lab, child)
        assert not any(thread["deadlocked"] for thread in threads), threads
        holders += any(thread["lock_holder"] for thread in threads)
    assert holders > 0


@pytest.mark.pythons("3.10", "3.14t")
def test_contended_locks_are_no_deadlock(lab, python):
    assert_no_deadlock(lab, python, 50)


@pytest.mark.slow
@pytest.mark.pythons("3.10", "3.12", "3.14t")
def test_contended_locks_are_no_deadlock_in_1000_dumps(lab, python):
    assert_no_deadlock(lab, python, 1000)


def start_pool(lab):
    """A pool of four with one at a job. Returns the process and the name of that thread."""
    child = lab.start(DEBIAN, "locks.py", "pool")
    [busy] = wait_until(lambda: set(child.turn()["taken"]) - {"go"}, "the job")
    wait_until(lambda: all(thread["state"] == "sleeping" and not thread["awaits_gil"]
                           for thread in dump(lab, child)), "the threads to sleep")
    return child, busy


def test_hide_idle_keeps_the_threads_at_work(lab):
    child, busy = start_pool(lab)
    shown = [thread["thread_name"] for thread in dump(lab, child, "--hide-idle")]
    assert shown == ["MainThread", busy] and len(dump(lab, child)) == 5
    assert "; idle threads hidden: 3\n" in lab.run("dump", "-p", child.pid, "--hide-idle").stdout
    assert re.findall(r'"(.*)": ', lab.run("dump", "-p", child.pid).stdout)[:2] == shown


def test_my_code_folds_other_frames_and_app_keeps_them(lab):
    child, busy = start_pool(lab)

    def frames(*flags):
        [thread] = [item for item in dump(lab, child, *flags) if item["thread_name"] == busy]
        return thread["frames"]

    folded = frames("--my-code", "--locals")
    assert [frame["name"] for frame in folded] == ["[threading]", "hold", "[concurrent]"]
    assert folded[1] in frames("--locals") and folded[1]["locals"][0]["name"] == "lock"
    assert [frame["name"] for frame in frames("--my-code", "--app", "concurrent")] == [
        "[threading]", "hold", "run", "_worker", "[threading]"]
    assert "--app absent matches no" in lab.run("dump", "-p", child.pid, "--app", "absent").stderr
    assert lab.run("dump", "-p", child.pid, "--app", "a,b").returncode == 2
