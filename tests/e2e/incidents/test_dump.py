"""`dump` on processes that are stuck, held against what their interpreters say."""

import json
import os
import re
import subprocess

import pytest

from support.frameworks import need_frameworks, with_loops
from support.needs import missing, need_peer
from support.paths import PY_SPY, WORKLOADS
from support.privileges import as_user, public_program
from support.processes import children_of, wait_until
from support.pythons import MATRIX, since
from support.tasks import assert_tasks_of_an_ended_thread_are_dumped

DEBIAN = MATRIX["debian"]


def dump(lab, *args):
    result = lab.run("dump", "--json", *args)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def by_name(items, key="name"):
    return {item[key]: item for item in items}


def threads_of(lab, child, *args):
    return by_name(dump(lab, "-p", child.pid, *args), "thread_name")


def threads_once(lab, child, condition):
    """The first dump that meets the condition."""
    return wait_until(lambda: condition(threads := threads_of(lab, child)) and threads,
                      "the threads to get there", timeout_s=20)


def frames(item):
    return [[frame["name"], frame["filename"], frame["line"]] for frame in item["frames"]]


def names(item):
    return [frame["name"] for frame in item["frames"]]


def start_deadlock(lab, python):
    """Returns the process and its report, once every thread sleeps."""
    child = lab.start(python, "stuck.py", "deadlock")
    threads_once(lab, child, lambda threads: len(threads) == 4 and all(
        thread["state"] == "sleeping" and not thread["awaits_gil"] and
        names(thread)[0] in ("transfer", "descend", "pause") for thread in threads.values()))
    truth = child.turn()["threads"]
    threads_once(lab, child, lambda threads: threads["MainThread"]["syscall"] == "read")
    return child, truth


def test_a_deadlock_has_the_stacks_of_current_frames(lab, python):
    child, truth = start_deadlock(lab, python)
    threads = threads_of(lab, child)
    assert set(threads) == {"MainThread", "a-to-b", "b-to-a", "deep"} == {"MainThread", *truth}
    for name, expected in truth.items():
        thread = threads[name]
        assert frames(thread) == expected["frames"]
        assert (thread["thread_id"], thread["os_thread_id"]) == (expected["id"], expected["tid"])
        assert not (thread["owns_gil"] or thread["awaits_gil"] or thread["collects_garbage"])
    assert threads["a-to-b"]["syscall"] == "futex"
    assert threads["a-to-b"]["frames"][0]["qualname"] == "Account.transfer"
    assert threads["a-to-b"]["frames"][0]["locals"] is None


@pytest.mark.pythons("2.7", "3.8", "3.10", "3.11", "3.12", "3.13", "3.14")
def test_json_agrees_with_py_spy(lab, python):
    need_peer(PY_SPY)
    child, _ = start_deadlock(lab, python)
    theirs = json.loads(subprocess.check_output([PY_SPY, "dump", "-j", "-p", str(child.pid)]))
    ours = by_name(dump(lab, "-p", child.pid), "thread_id")
    assert len(theirs) == len(ours) == 4
    for expected in theirs:
        thread = ours[expected["thread_id"]]
        assert list(thread)[:len(expected)] == list(expected)
        for key in set(expected) - {"frames"}:
            assert expected[key] in (thread[key], None), key
        assert [{key: frame[key] for key in expected["frames"][0]}
                for frame in thread["frames"]] == expected["frames"]


def test_a_stopped_process_is_read_and_stays_stopped(lab):
    child, truth = start_deadlock(lab, DEBIAN)
    with child.stopped():
        for _ in range(2):
            threads = threads_once(lab, child, lambda threads: all(
                thread["state"] == "stopped" for thread in threads.values()))
    assert frames(threads["deep"]) == truth["deep"]["frames"]


def test_an_uninterruptible_process_is_read(lab):
    child = lab.start(DEBIAN, "stuck.py", "uninterruptible", lab.folder / "fifo")
    child.resume()
    main = threads_once(lab, child, lambda t: t["MainThread"]["state"] == "uninterruptible")
    assert names(main["MainThread"]) == ["uninterruptible", "<module>"]


def test_the_gil_has_a_holder_and_a_waiter(lab, python):
    child = lab.start(python, "stuck.py", "hog", env={"PYTHON_GIL": "1"})
    child.resume()
    threads = threads_once(lab, child, lambda threads: threads["starved"]["awaits_gil"] and
                           threads["MainThread"]["active"] and
                           names(threads["MainThread"])[0] == "hog")
    assert threads["MainThread"]["owns_gil"] and not threads["MainThread"]["awaits_gil"]
    assert threads["MainThread"]["active"] and not threads["starved"]["owns_gil"]


@pytest.mark.pythons("3.13t", "3.14t")
def test_nobody_holds_a_disabled_gil(lab, python):
    child = lab.start(python, "stuck.py", "hog")
    child.resume()
    threads = threads_once(lab, child, lambda t: names(t["MainThread"])[0] == "hog")
    assert not any(thread["owns_gil"] or thread["awaits_gil"] for thread in threads.values())


@pytest.mark.pythons(*since(3, 6))
def test_a_stuck_finaliser_is_collecting_garbage(lab, python):
    child = lab.start(python, "stuck.py", "finaliser")
    threads = threads_once(lab, child, lambda t: names(t["collector"])[0] == "__del__")
    assert threads["collector"]["collects_garbage"]
    assert not threads["MainThread"]["collects_garbage"]


def test_locals_read_as_repr_does(lab, python):
    child = lab.spawn(python, WORKLOADS / "stuck.py", "variables")
    exact = child.receive()["exact"]
    hold = by_name(threads_of(lab, child, "--locals")["MainThread"]["frames"])["hold"]
    values = {local["name"]: local["repr"] for local in hold["locals"]}
    if python.version < (3,):
        exact["large"] = exact["large"].rstrip("L")
        exact["wide"] = "u'ż\U0001f600\\x1b[2J'"
    assert len(exact) >= 15 and {name: values[name] for name in exact} == exact
    assert [local["name"] for local in hold["locals"] if local["arg"]] == [
        "number", "text", "rest", "options"]
    assert values["huge"] == f"1{'0' * 39}...{'0' * 40} (501 digits)"
    assert values["vast"] == "<int of 100000 bits>"
    assert values["long_text"] == f"'{'x' * 120}'..."
    assert values["many"] == f"[{'7, ' * 16}...]"
    assert (values["loop"], values["other"]) == ("[[[[...]]]]", "<Account>")


def test_each_l_shows_more(lab):
    child = lab.start(DEBIAN, "stuck.py", "variables")
    for repeats, level in [(2, 2), (5, 5), (40, 16)]:
        hold = by_name(threads_of(lab, child, "-" + "l" * repeats)["MainThread"]["frames"])["hold"]
        values = {local["name"]: local["repr"] for local in hold["locals"]}
        assert values["long_text"] == f"'{'x' * 120 * level}'..."
        assert values["many"] == f"[{'7, ' * 16 * level}...]"
        assert values["loop"] == "[" * (3 + level) + "..." + "]" * (3 + level)
        assert (values["huge"] == str(10 ** 500)) == (level >= 5)


def test_locals_are_shown_only_when_asked(lab):
    child = lab.start(DEBIAN, "stuck.py", "variables")
    assert "secret" not in lab.run("dump", "-p", child.pid, "--tasks").stdout
    text = lab.run("dump", "-p", child.pid, "-l").stdout
    assert "        arg text = 'secret'\n" in text and "\x1b" not in text


def check_tasks(lab, python, loop):
    child = lab.start(python, "parked.py", loop, 1000)
    threads = threads_of(lab, child, "--tasks")
    groups = dump(lab, "-p", child.pid, "--tasks", "--group")
    chains = child.turn()["chains"]
    tasks = by_name(threads["loop"]["tasks"])
    assert set(tasks) == {*chains, "serve", "wrapped", "streamed"} and len(tasks) == 1007
    assert {name: frames(tasks[name]) for name in chains} == chains
    assert names(tasks["wrapped"]) == ["wait", "__await__", "wrapped"]
    assert names(tasks["streamed"]) == ["wait", "rows", "streamed"]
    assert (tasks["serve"]["state"], names(tasks["serve"])[-2:]) == ("running", ["pause", "serve"])
    assert (tasks["unstarted"]["state"], tasks["pure"]["state"]) == ("ready", "suspended")
    assert tasks["supervisor"]["awaited_tasks"] == ["request-0", "request-1"]
    assert [(group["kind"], group["count"]) for group in groups[:2]] == [
        ("task", 502), ("task", 500)]


@pytest.mark.pythons(*since(3, 8))
def test_1000_parked_tasks(lab, python):
    check_tasks(lab, python, "asyncio")


@pytest.mark.pythons("debian", *since(3, 14))
def test_tasks_outlive_their_thread(lab, python):
    assert_tasks_of_an_ended_thread_are_dumped(lab, python)


@pytest.mark.pythons("3.14")
def test_a_build_that_hides_the_offsets_of_its_tasks_gets_a_warning(lab, python):
    [module] = python.prefix.glob("lib/python3.14/lib-dynload/_asyncio.*.so")
    (lab.folder / module.name).write_bytes(
        module.read_bytes().replace(b".AsyncioDebug\0", b".AnotherTable\0"))
    child = lab.start(python, "parked.py", "abandoned", 3,
                      env={"PYTHONPATH": f"{lab.folder}:{WORKLOADS}"})
    result = lab.run("dump", "--tasks", "-p", child.pid)
    assert result.returncode == 0 and "outlive_a_thread" in result.stdout
    assert "tasks are missing" in result.stderr and ".AsyncioDebug" in result.stderr


@pytest.mark.parametrize("name", ["debian", "3.14"])
def test_tasks_under_uvloop(lab, name):
    check_tasks(lab, with_loops(name), "uvloop")


@pytest.mark.parametrize("name", ["3.8", "3.12", "3.14"])
def test_tasks_of_trio(lab, name):
    child = lab.start(with_loops(name), "parked.py", "trio", 50)
    tasks = by_name(threads_of(lab, child, "--tasks")["MainThread"]["tasks"])
    assert 'Task "nap-7": suspended' in lab.run("dump", "--tasks", "-p", child.pid).stdout
    chains = child.turn()["chains"]
    assert len(chains) == 51 and {name: frames(tasks[name]) for name in chains} == chains
    assert (tasks["unstarted"]["state"], tasks["<init>"]["state"]) == ("ready", "suspended")
    running = tasks["__main__.serve_trio"]
    assert (running["state"], names(running)[-2:]) == ("running", ["pause", "serve_trio"])


@pytest.mark.parametrize("name", ["3.8", "debian", "3.12", "3.14"])
def test_gevent_workers(lab, name):
    child = lab.start(with_loops(name), "parked.py", "gevent", 50)
    threads = threads_of(lab, child, "--tasks")
    stacks = child.turn()["stacks"]
    found = {greenlet["name"]: (thread, frames(greenlet))
             for thread in threads for greenlet in threads[thread]["greenlets"]}
    assert len(stacks) == 100
    for greenlet, stack in stacks.items():
        assert found[greenlet] == (greenlet.split("-")[0], stack)


@pytest.mark.pythons("3.12", rest="slow")
@pytest.mark.parametrize("args", [[], ["raise"]], ids=["returns", "errors"])
def test_a_moving_stack_is_right_or_marked(lab, python, args):
    child = lab.start(python, "stuck.py", "busy", *args)
    child.resume()
    threads_once(lab, child, lambda threads: "pause" not in names(threads["MainThread"]))
    chains = [["leaf", "under_left", "left", "busy", "<module>"],
              ["leaf", "right", "busy", "<module>"]]
    possible = [chain[start:] for chain in chains for start in range(len(chain) - 1)]
    for _ in range(100):
        stack = names(threads_of(lab, child)["MainThread"])
        assert stack[stack[0] == "[unknown]":] in possible


@pytest.mark.slow
def test_a_deep_moving_stack_keeps_its_root(lab):
    child = lab.start(need_frameworks("3.13"), "busy_site.py")
    stacks = [names(threads_of(lab, child)["MainThread"]) for _ in range(100)]
    rootless = [stack for stack in stacks if stack[-1:] != ["<module>"]]
    assert all({"[unknown]", "[truncated]"} & set(stack) for stack in rootless)
    assert len(rootless) <= 10


def test_groups_make_the_straggler_stand_out(host):
    for _ in range(3):
        host.start(DEBIAN, "stuck.py", "pool", 21)
    start_deadlock(host, DEBIAN)
    text = host.run("dump", "--all", "--group").stdout
    sizes = [int(size) for size in re.findall(r"^(\d+) threads? in \d+ process", text, re.M)]
    assert sizes[0] == 2 and sizes[-1] == 63, "the deadlock comes first, and the crowd last"
    assert "\n63 threads in 3 processes\n" in text and "  and 60 more\n" in text
    assert "2 threads in 1 process\n" in text and "    Account.transfer (stuck.py:" in text
    assert len(dump(host, "--match", "stuck.py pool")) == 66


def test_a_thread_has_its_container_id_too(lab):
    launcher = lab.spawn("unshare", "--pid", "--fork", DEBIAN, WORKLOADS / "stuck.py", "pool", 1)
    launcher.receive()
    pid = children_of(launcher.pid)[0]
    threads = dump(lab, "-p", launcher.pid, "-s")
    assert [thread["container_thread_id"] for thread in threads] == [1, 2]
    assert {str(t["os_thread_id"]) for t in threads} == set(os.listdir(f"/proc/{pid}/task"))
    refused = lab.run("dump", "-p", launcher.pid)
    assert refused.returncode == 1 and f"use -p {pid}." in refused.stderr


def test_a_process_whose_reads_hang_costs_a_line(host):
    hung = host.spawn(DEBIAN, WORKLOADS / "stuck.py", "unreadable")
    if not hung.receive()["hangs"]:
        missing("the kernel has no userfaultfd", optional=True)
    healthy = host.start(DEBIAN, "stuck.py", "pool", 1)
    result = host.run("dump", "--all", "--json")
    assert result.returncode == 0
    assert {thread["pid"] for thread in json.loads(result.stdout)} == {healthy.pid}
    assert result.stderr.count("\n") == 1 and f"process {hung.pid} timed out" in result.stderr


def test_a_user_dumps_their_own_processes_and_no_others(host):
    program, user = public_program(host), as_user(4242)
    own = host.spawn(*user, DEBIAN, "-c", "print(1, flush=True); input()", cwd="/")
    own.receive()
    foreign = host.start(DEBIAN, "stuck.py", "pool", 1)
    child = host.spawn(*user, program, "dump", "-p", f"{own.pid},{foreign.pid}", cwd="/",
                       stderr=subprocess.PIPE)
    out, err = (data.decode() for data in child.popen.communicate())
    assert "<module> (<string>:1)" in out and "stuck.py" not in out
    assert child.wait() == 1 and f"may not read process {foreign.pid}" in err


@pytest.mark.parametrize("args, status, message", [
    ([], 2, "no target"),
    (["-p", "1", "--group", "--locals"], 2, "Give one of the two"),
    (["-p", "2147483647"], 1, "there is no process"),
])
def test_bad_input(host, args, status, message):
    result = host.run("dump", *args)
    assert result.returncode == status and message in result.stderr
