"""Each way of choosing processes records those and no others, whenever they start or end."""

import signal

import pytest

from support import pprof
from support.paths import WORKLOADS
from support.pythons import MATRIX
from support.truth import assert_found

JOB = WORKLOADS / "job.py"
pytestmark = pytest.mark.pythons("debian")


def pids(recording):
    return {int(sample.labels["pid"]) for sample in pprof.read(recording.pprof_path)}


def test_pids_leave_other_processes_out(lab, python):
    first, second, other = (lab.start(python, "spin.py", 0.1) for _ in range(3))
    recorder = lab.recorder("-p", f"{first.pid},{second.pid}")
    truths = [first.turn(), second.turn()]
    other.turn()
    recording = recorder.stop()
    assert_found(recording, *truths)
    assert pids(recording) == {first.pid, second.pid}


def test_running_workers_of_a_service_share_their_code(lab, python):
    workers = [lab.start(python, "spin.py", 0.1) for _ in range(4)]
    recorder = lab.recorder(*(f"--pid={worker.pid}" for worker in workers))
    truths = [worker.turn() for worker in workers]
    recording = recorder.stop()
    assert_found(recording, *truths)
    functions = {frame[:2] for stack in recording.stacks for frame in stack if frame.file}
    assert recording.stats["codes_sent"] <= len(functions) + 2


def test_a_plain_pid_leaves_its_children_out(lab, python):
    parent = lab.start(python, "lives.py", "fork")
    recording, report = lab.record(parent)
    assert_found(recording, *[truth for truth in report["truths"] if truth["pid"] == parent.pid])
    assert pids(recording) == {parent.pid}


def test_subprocesses_are_followed_through_a_shell(lab, python):
    parent = lab.start(python, "lives.py", "spawn", "sh", "-c", '"$@"; :', "sh",
                       python, JOB, "grandchild", "+0.15")
    recording, report = lab.record(parent, "-s")
    assert_found(recording, *report["truths"])


def test_subprocesses_that_were_there_before(lab, python):
    shell = lab.spawn("sh", "-c", '"$@"; :', "sh", python, WORKLOADS / "spin.py", 0.1)
    shell.receive()
    recording, truth = lab.record(shell, "-s")
    assert truth["pid"] != shell.pid
    assert_found(recording, truth)


@pytest.mark.pythons("2.7", "3.8", "debian", "3.14", rest="slow")
def test_a_command_and_its_descendants(lab, python):
    recorder = lab.recorder("--", "sh", "-c", '"$@" one +0.2; "$@" two +0.1', "sh", python, JOB)
    truths = [recorder.receive(), recorder.receive()]
    assert_found(recorder.finish(), *truths)


def test_all_versions_at_once_old_and_new(host, python):
    installed = [each for each in MATRIX.values() if each.installed]
    old = [host.start(each, "spin.py", 0.05) for each in installed[::2]]
    recorder = host.recorder("--all")
    new = [host.start(each, "spin.py", 0.05) for each in installed[1::2]]
    truths = [child.turn() for child in old + new]
    recording = recorder.stop()

    working = [sample for sample in pprof.read(recording.pprof_path)
               if sample.through("harness.work")]
    for each, truth in zip(installed[::2] + installed[1::2], truths):
        own = [sample for sample in working if sample.labels["pid"] == str(truth["pid"])]
        assert sum(sample.seconds for sample in own) == pytest.approx(truth["seconds"], rel=0.35)
        assert own[0].labels["python"].startswith("%d.%d." % each.version)


def test_all_sees_nothing_outside_its_namespace(lab, python):
    outside = lab.start(python, "spin.py", 0.1)
    recorder = lab.isolate().recorder("--all")
    outside.turn()
    truth = lab.spawn(python, JOB, "inside", "+0.15").receive()
    recording = recorder.stop()
    assert_found(recording, truth)
    assert pids(recording) == {truth["pid"]}


def test_a_target_that_is_killed_keeps_its_samples(lab, python):
    child = lab.start(python, "spin.py", 0.1)
    recorder = lab.recorder("-p", child.pid)
    truth = child.turn()
    child.signal(signal.SIGKILL)
    assert_found(recorder.finish(), truth)


def test_a_killed_profiler_leaves_the_target_running(lab, python):
    child = lab.start(python, "spin.py", 0.1)
    recorder = lab.recorder("-p", child.pid)
    child.resume()
    recorder.signal(signal.SIGKILL)
    child.receive()
    assert_found(*lab.record(child))
