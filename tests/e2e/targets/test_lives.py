"""Stacks stay right while processes and threads are born, change and die."""

import pytest

from support import pprof
from support.needs import need_python
from support.paths import WORKLOADS
from support.pythons import FAMILIES, since
from support.truth import assert_found, assert_seconds

JOB = WORKLOADS / "job.py"
FEW = ("3.8", "debian", "3.14")


def check(lab, python, *scenario):
    recording, report = lab.profile(python, "lives.py", *scenario, flags=["-s"])
    assert_found(recording, *report["truths"])
    return recording, report["truths"]


@pytest.mark.often("3.8", "3.14")
@pytest.mark.pythons(*FAMILIES, rest="slow")
@pytest.mark.parametrize("scenario", ["fork", "fork_siblings", "fork_from_thread"])
def test_fork(lab, python, scenario):
    recording, truths = check(lab, python, scenario)
    labelled = {int(sample.labels["pid"]) for sample in pprof.read(recording.pprof_path)
                if sample.through("harness.work")}
    assert labelled == {truth["pid"] for truth in truths}


@pytest.mark.pythons(*FEW)
def test_a_fork_is_sampled_without_help_from_user_space(lab, python):
    parent = lab.start(python, "lives.py", "fork")
    recorder = lab.recorder("-p", parent.pid, "-s")
    with recorder.stopped():
        truths = parent.turn()["truths"]
    assert_found(recorder.stop(), *truths)


@pytest.mark.pythons("3.8", "3.14")
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing(lab, python, method):
    check(lab, python, "pool", method)


@pytest.mark.pythons("debian")
@pytest.mark.parametrize("scenario, successor", [
    ("become", "debian"), ("become", "2.7"), ("become", "3.14"), ("become_from_thread", "3.8")])
def test_exec_into_a_python(lab, python, scenario, successor):
    child = lab.start(python, "lives.py", scenario, need_python(successor), JOB, "next", "+0.3")
    recorder = lab.recorder("-p", child.pid)
    before = child.turn()["truths"]
    after = child.turn()
    assert_found(recorder.finish(), *before, after)


@pytest.mark.pythons("debian", "3.14")
def test_exec_into_something_else(host, python):
    count = "i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done; echo {}; read -r _"
    child = host.start(python, "lives.py", "become", "/bin/sh", "-c", count)
    recorder = host.recorder("--all")
    truth, = child.turn()["truths"]
    child.turn()
    recording = recorder.stop()
    assert_found(recording, truth)
    assert_seconds(recording, recording.stacks, truth["seconds"], "the time before exec alone")


@pytest.mark.pythons(*FAMILIES, rest="slow")
def test_threads_that_take_each_others_place(lab, python):
    check(lab, python, "successive_threads")


@pytest.mark.pythons("2.7", *FEW)
def test_threads_made_in_c(lab, python):
    check(lab, python, "thread_made_in_c")


@pytest.mark.pythons(*FEW)
def test_main_thread_exits_during_the_recording(lab, python):
    check(lab, python, "main_thread_exits")


@pytest.mark.pythons(*FEW)
def test_main_thread_exited_before_the_recording(lab, python):
    child = lab.start(python, "lives.py", "main_thread_exits")
    child.turn()
    recording, report = lab.record(child)
    assert_found(recording, *report["truths"])


@pytest.mark.pythons("3.8", "3.14", rest="slow")
def test_thousands_of_threads(lab, python):
    child = lab.start(python, "lives.py", "many_threads", 3000)
    child.turn()
    recording, report = lab.record(child)
    assert_found(recording, *report["truths"])


@pytest.mark.pythons("3.12", "3.13", "3.14", "3.14t", "3.15")
@pytest.mark.parametrize("visitor", ["main", "other"])
def test_sub_interpreters_with_their_own_gil(lab, python, visitor, request):
    if (python.name, visitor) == ("3.12", "other"):
        request.applymarker(pytest.mark.xfail(
            strict=True, raises=AssertionError,
            reason="a stated limit: _xxsubinterpreters borrows another thread's state"))
    check(lab, python, "subinterpreter", visitor)


@pytest.mark.pythons(*[name for name in FAMILIES if name in since(3, 6)])
def test_finalization(lab, python):
    child = lab.start(python, "farewell.py")
    recorder = lab.recorder("-p", child.pid)
    truths = [child.turn(), child.receive()]
    assert_found(recorder.finish(), *truths)


@pytest.mark.pythons(*FEW, rest="slow")
def test_start_up(lab, python, tmp_path):
    """`site` runs sitecustomize before the interpreter has finished initialising."""
    (tmp_path / "sitecustomize.py").write_text(
        "import harness\nharness.report(**harness.work(0.3))\n")
    recorder = lab.recorder("--", python, "-c", "pass",
                            env={"PYTHONPATH": f"{tmp_path}:{WORKLOADS}"})
    truth = recorder.receive()
    assert_found(recorder.finish(), truth)
