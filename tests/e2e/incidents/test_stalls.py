"""Each step that keeps its event loop too long is one event, and nothing else is."""

import time

import pytest

from support.deaths import Watcher
from support.frameworks import with_loops
from support.needs import need_python
from support.processes import wait_until
from support.pythons import since
from support.stalls import assert_timed, names_of, serve_blocking_site, watch_scene

# On a busy machine, a step that computes may spend most of its time preempted.
CAUSES = {"compute": "cpu runnable", "sleep": "sleep", "receive": "network", "use_epoll": "poll",
          "take_lock": "lock", "want_gil": "gil lock", "collect": "gc runnable",
          "nap_often": "sleep", "mostly_compute": "cpu runnable", "sleep_in_halves": "sleep"}


def slow_but(quick, cases):
    return [pytest.param(*case, marks=() if case in quick else pytest.mark.slow) for case in cases]


def check_all_kinds(lab, python, loop):
    events, truths = watch_scene(lab, python, loop, "all_kinds")
    assert len(events) == len(truths) >= 8, [names_of(event)[:3] for event in events]
    for event, truth in zip(events, truths):
        name = truth["function"]
        assert_timed(event, truth)
        assert name in names_of(event) and "minor_part" not in names_of(event), (name, event)
        # Without a GIL, finalisers run outside the part of a collection that can be seen.
        if name != "collect" or "want_gil" in [each["function"] for each in truths]:
            assert event["cause"] in CAUSES[name].split(), (name, event)
        assert (event["os_thread_id"], event["ongoing"], event["count"]) == (truth["tid"], False, 1)
        assert event["task"] in (None, f"task-{name}")
    # A name is read from user space, which a busy machine may not run in time.
    assert loop == "gevent" or sum(event["task"] is not None for event in events) > len(events) / 2


@pytest.mark.parametrize("version", [
    pytest.param(name, marks=() if name == "3.14t" else pytest.mark.slow) for name in since(3, 8)])
def test_each_way_to_block_asyncio(lab, version):
    check_all_kinds(lab, need_python(version), "asyncio")


@pytest.mark.parametrize("loop, version", slow_but(
    [("uvloop", "3.8"), ("trio", "3.14"), ("gevent", "3.12")],
    [(loop, version) for loop in ("uvloop", "trio", "gevent")
     for version in ("3.8", "3.12", "3.14")]))
def test_each_way_to_block_the_other_loops(lab, loop, version):
    check_all_kinds(lab, with_loops(version), loop)


@pytest.mark.slow
@pytest.mark.parametrize("loop", ["asyncio", "select", "uvloop", "trio", "gevent"])
def test_loops_in_several_threads(lab, loop):
    events, truths = watch_scene(lab, with_loops("3.14"), loop, "threads")
    assert sorted(event["os_thread_id"] for event in events) == sorted(
        truth["tid"] for truth in truths)
    assert [names_of(event)[0] for event in events] == ["sleep"] * 2


@pytest.mark.parametrize("scene", ["at_once", "forks"])
@pytest.mark.pythons("3.10", "3.13")
def test_a_first_step_counts_and_a_fork_of_a_step_does_not(lab, python, scene):
    (event,), (truth,) = watch_scene(lab, python, "asyncio", scene)
    assert_timed(event, truth)
    assert event["pid"] == truth["tid"]


@pytest.mark.parametrize("loop", ["uvloop", "trio", "gevent"])
def test_a_fork_of_another_loops_step_is_no_stall(lab, loop):
    events, (truth,) = watch_scene(lab, with_loops("3.12"), loop, "forks")
    assert [event["pid"] for event in events] == [truth["tid"]]


@pytest.mark.parametrize("loop, began_earlier", slow_but(
    [("asyncio", False), ("uvloop", True)],
    [("asyncio", False), ("uvloop", True), ("trio", True), ("gevent", False)]))
def test_a_stall_is_reported_while_it_lasts_and_at_its_end(lab, loop, began_earlier):
    child = lab.start(with_loops("3.12"), "blockers.py", loop, "stuck")
    if began_earlier:
        child.turn()
    start = time.monotonic()
    watcher = Watcher(lab, "-p", child.pid)
    if not began_earlier:
        child.turn()
    first, = wait_until(lambda: watcher.events, "the first event")
    child.turn()
    _, last = watcher.finish()
    assert (first["ongoing"], last["ongoing"]) == (True, False)
    assert 2e9 <= first["duration_ns"] <= last["duration_ns"] < (time.monotonic() - start) * 1e9
    assert (first["reported_ns"], last["reported_ns"]) == (0, first["duration_ns"])
    assert first["total_ns"] + last["total_ns"] == last["duration_ns"]
    for event in first, last:
        assert names_of(event)[:2] == ["pause", "hang"]
        assert (event["time"], event["began_earlier"]) == (first["time"], began_earlier)
        assert event["task"] == (None if loop == "gevent" else "stuck")


@pytest.mark.slow
@pytest.mark.pythons("3.12")
def test_a_flood_is_folded_and_none_is_left_out(lab, python):
    events, truths = watch_scene(lab, python, "asyncio", "flood", "--stall-over", "15ms")
    naps = [event for event in events if names_of(event)[0] == "nap"]
    assert sum(event["count"] for event in naps) == len(truths) == 150
    assert sum(event["total_ns"] for event in naps) / 1e9 == pytest.approx(
        sum(truth["seconds"] for truth in truths), rel=0.1)
    assert len(naps) < 150


@pytest.mark.parametrize("frameworks, loop", slow_but(
    [("3.13", "uvloop")], [("3.13", "uvloop"), ("3.10", "asyncio")]), indirect=["frameworks"])
def test_planted_blocks_under_uvicorn(host, frameworks, loop):
    server, client = serve_blocking_site(host, frameworks, loop, 3, 200, "blocks")
    watcher = Watcher(host, "-p", server.pid)
    truths = client.turn()["truths"]
    events = sorted(watcher.stop(), key=lambda event: event["time"])
    assert len(events) == len(truths) >= 6
    for event, truth in zip(events, truths):
        assert_timed(event, truth)
        assert event["endpoint"] == f"/{truth['kind']}/{{ms}}"
        assert (truth["kind"], truth["line"]) in [
            (frame["name"], frame["line"]) for frame in event["frames"]]


@pytest.mark.slow
@pytest.mark.parametrize("frameworks", ["3.13"], indirect=True)
def test_a_minute_at_full_load_has_no_stall(host, frameworks):
    server, client = serve_blocking_site(host, frameworks, "uvloop", 60, 0)
    watcher = Watcher(host, "-p", server.pid)
    assert client.turn()["requests"] > 6000
    assert watcher.stop() == []
