"""What a process was doing when a signal ended it: live, and under `record` and `top`."""

import json
import os
import re
import signal
import socket
import time
from datetime import datetime

import pytest

from support import sites
from support.agent import network_of
from support.deaths import (Watcher, assert_stacks, stack_of, start_mortal, true_stack,
                            watch_ending)
from support.needs import need_program
from support.paths import WORKLOADS
from support.processes import wait_until
from support.terminal import Terminal

pytestmark = pytest.mark.pythons("3.14")


@pytest.mark.pythons("2.7", "3.14", rest="slow")
def test_each_signal_gives_every_threads_stack(lab, python):
    numbers = signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV, signal.SIGABRT
    victims = [start_mortal(lab, python, "wait", 3) for _ in numbers]
    watcher = Watcher(lab, "-p", ",".join(str(child.pid) for child, _ in victims))
    before = time.time()
    for (child, _), number in zip(victims, numbers):
        child.signal(number)
    events = watcher.finish()
    assert len(events) == len(numbers)
    for (child, report), number in zip(victims, numbers):
        event, = (each for each in events if each["pid"] == child.pid)
        assert (event["kind"], event["signal"], event["cause"]) == ("death", number.name, "killed")
        assert event["sender"]["pid"] == os.getpid()
        assert (event["service"], event["handled"]) == ("mortal.py", False)
        assert before - 1 < datetime.fromisoformat(event["time"]).timestamp() < time.time() + 1
        assert_stacks(event, report)


@pytest.mark.parametrize("env", [{}, {"PYTHONFAULTHANDLER": "1"}], ids=["plain", "faulthandler"])
@pytest.mark.parametrize("ending, name, address",
                         [("fault", "SIGSEGV", "0x1230"), ("abort", "SIGABRT", None)])
def test_a_crash_is_told_from_a_kill(lab, python, ending, name, address, env):
    event, report = watch_ending(lab, python, ending, env=env)
    assert (event["signal"], event["cause"], event["fault_address"]) == (name, "crash", address)
    assert not event["handled"]
    assert [thread["received_signal"] for thread in event["threads"]] == [True] + 3 * [False]
    assert stack_of(event["threads"][0]) == true_stack(report["stacks"][-1])
    assert_stacks(event, report)


def test_a_crash_has_native_frames(lab, python):
    event, report = watch_ending(lab, python, "fault", "--native")
    frames = event["threads"][0]["frames"]
    assert "libc.so" in frames[0]["module"]
    assert [frame["name"] for frame in frames if frame["python_module"]] == [
        name for name, _, _ in report["stacks"][-1]][::-1]


@pytest.mark.parametrize("threads", [500, pytest.param(1100, marks=pytest.mark.slow)])
def test_a_crowd_of_threads_is_whole_up_to_the_limit(lab, python, threads):
    child, report = start_mortal(lab, python, "wait", threads)
    watcher = Watcher(lab, "-p", child.pid)
    child.signal(signal.SIGKILL)
    event, = watcher.finish()
    assert len(event["threads"]) == min(threads + 1, 1024)
    assert len(event["threads"]) + event["threads_missing"] == threads + 1
    assert {tuple(stack_of(thread)) for thread in event["threads"]} <= {
        tuple(true_stack(frames)) for frames in report["stacks"]}


@pytest.mark.parametrize("ending", ["exits", "replace", "handle"])
def test_normal_exits_an_exec_and_a_handled_sigterm_are_no_deaths(lab, python, ending):
    child, _ = start_mortal(lab, python, ending, 0 if ending == "exits" else 3)
    watcher = Watcher(lab, "-p", child.pid, "-s")
    if ending == "handle":
        child.signal(signal.SIGTERM)
        child.receive()
    child.resume()
    assert watcher.finish() == []
    assert child.wait() == (ending == "handle")
    if ending == "exits":
        assert "from 1001 processes" in watcher.log.read_text()


def test_a_sigterm_that_its_handler_raises_again_is_no_death(lab, python):
    child, _ = start_mortal(lab, python, "echo", 3)
    watcher = Watcher(lab, "-p", child.pid)
    child.signal(signal.SIGTERM)
    assert (child.wait(), watcher.finish()) == (-signal.SIGTERM, [])


def test_a_handled_sigabrt_has_all_threads_and_a_later_sigkill_is_another_event(lab, python):
    child, report = start_mortal(lab, python, "handle", 3)
    watcher = Watcher(lab, "-p", child.pid)
    child.signal(signal.SIGABRT)
    abort, = wait_until(lambda: watcher.events, "the first event")
    child.signal(signal.SIGKILL)
    assert [(event["signal"], event["handled"]) for event in watcher.finish()] == [
        ("SIGABRT", True), ("SIGKILL", False)]
    assert_stacks(abort, report)


def test_faulthandler_does_not_turn_a_kill_into_a_crash(lab, python):
    child, _ = start_mortal(lab, python, "wait", env={"PYTHONFAULTHANDLER": "1"})
    watcher = Watcher(lab, "-p", child.pid)
    child.signal(signal.SIGSEGV)
    event, = watcher.finish()
    assert (event["cause"], event["sender"]["pid"]) == ("killed", os.getpid())


def test_a_storm_is_folded_and_counted(lab, python):
    child, _ = start_mortal(lab, python, "storm")
    watcher = Watcher(lab, "-p", child.pid, "-s")
    child.resume()
    counts = [event["count"] for event in watcher.finish()]
    assert sum(counts) == 200
    assert counts[:10] == 10 * [1] and len(counts) <= 33


def test_a_containers_init_ignores_what_it_does_not_handle(lab, python):
    outer = lab.spawn("unshare", "--pid", "--fork", "--mount-proc", python, WORKLOADS / "mortal.py",
                      "wait", 3)
    report = outer.receive()
    with open(f"/proc/{outer.pid}/task/{outer.pid}/children") as file:
        pid = int(file.read())
    watcher = Watcher(lab, "-p", pid)
    os.kill(pid, signal.SIGTERM)
    os.kill(pid, signal.SIGKILL)
    event, = watcher.finish()
    assert (event["pid"], event["signal"]) == (pid, "SIGKILL")
    assert_stacks(event, report)


def true_overdue_stack(host):
    return true_stack(json.loads((host.folder / "stack.json").read_text()))


def test_a_gunicorn_timeout(host, frameworks):
    master = sites.serve(host, frameworks, sites.Server(
        "flask", "-m gunicorn --bind 127.0.0.1:8000 --timeout 2 --preload overdue:site"))
    wait_until(lambda: "Booting" in (host.folder / "server.log").read_text(), "a worker")
    watcher = Watcher(host, "--all")
    with network_of(host.namespace), socket.create_connection(("127.0.0.1", 8000)) as client:
        client.sendall(b"GET /orders/7 HTTP/1.0\r\n\r\n")
        event = wait_until(lambda: watcher.events, "the timeout")[0]
    assert (event["signal"], event["cause"], event["handled"]) == ("SIGABRT", "killed", True)
    assert event["sender"]["pid"] == master.pid
    assert event["endpoint"] == "/orders/<int:number>"
    assert [stack_of(thread) for thread in event["threads"]] == [true_overdue_stack(host)]


def test_a_celery_hard_time_limit(host, frameworks):
    master = sites.serve(host, frameworks, sites.Server(
        "celery", "-m celery -A overdue:jobs worker --concurrency 1 --without-mingle",
        {"C_FORCE_ROOT": "1"}))
    watcher = Watcher(host, "--all")
    assert host.spawn(frameworks, "-c", "import overdue; overdue.send.delay()").wait() == 0
    event = wait_until(lambda: watcher.events, "the time limit")[0]
    assert (event["signal"], event["sender"]["pid"]) == ("SIGKILL", master.pid)
    assert event["endpoint"] == "mail.send"
    assert stack_of(event["preceded_by"]["thread"]) == true_overdue_stack(host)


def test_record_shows_its_commands_death(lab, python):
    recorder = lab.recorder("--", python, WORKLOADS / "mortal.py", "fault", 2)
    recorder.receive()
    line = recorder.turn()["stacks"][-1][-1][2]
    text = recorder.finish(128 + signal.SIGSEGV).stderr
    assert f"crashed with SIGSEGV at address 0x1230, in here (mortal.py:{line})" in text
    assert len(re.findall(r"Thread \d+", text)) == 3 and "descend (mortal.py:" in text


def test_top_shows_a_death(host, python):
    need_program("tmux")
    child, _ = start_mortal(host, python, "wait")
    terminal = Terminal(host, columns=120).launch("top", "-p", child.pid)
    terminal.expect("lost")
    pid = child.pid
    child.signal(signal.SIGKILL)
    terminal.expect(rf"process {pid} \(mortal.py\) was killed by SIGKILL, in here \(mortal.py:")


@pytest.mark.parametrize("words, status, message", [
    (["--kind", "birth", "--all"], 2, "no such kind of event"),
    (["-p", "1", "--since", "1h"], 2, "--since chooses among stored events"),
    ([".", "-d", "1"], 2, "--duration applies to running processes"),
    (["."], 1, "is no history"),
    (["absent"], 1, "No such file or directory"),
])
def test_wrong_usage_names_its_cause(host, words, status, message):
    result = host.run("events", *words, cwd=host.folder)
    assert result.returncode == status and message in result.stderr
