"""Stacks are exactly those that the interpreter reports, in their true proportions."""

import os

import pytest

from support.folded import Frame, code_frames, is_whole, names
from support.pythons import FAMILIES, MATRIX, since
from support.truth import assert_found, assert_seconds

WITH_ZLIB = [name for name in MATRIX if name != "musl"]


def assert_shares(samples, seconds):
    for key in seconds:
        share = samples[key] / sum(samples.values())
        assert share == pytest.approx(seconds[key] / sum(seconds.values()), abs=0.03), samples


def test_functions_lines_and_their_shares(lab, python):
    recording, truth = lab.profile(python, "split.py")

    samples = {}
    for name, function in truth["functions"].items():
        callers = [Frame(caller, "split.py", line) for caller, _, line in function["callers"]]
        expected = (*callers, Frame(name, "split.py", function["line"]))
        exact = recording.stacks.where(lambda stack: stack[:3] == expected)
        assert exact.total() >= 0.95 * recording.stacks.through(name).total(), recording.stacks
        assert_seconds(recording, exact, function["seconds"], name)
        samples[name] = exact.total()
    assert_shares(samples, {name: f["seconds"] for name, f in truth["functions"].items()})

    def at_line(line):
        frame = Frame("three_lines", "split.py", int(line))
        return recording.stacks.where(lambda stack: frame in stack).total()

    assert_shares({line: at_line(line) for line in truth["lines"]}, truth["lines"])
    assert recording.stacks.where(is_whole).total() >= 0.995 * recording.stacks.total()


@pytest.mark.often("2.7", "3.10", "debian", "3.13", "3.15")
def test_generators_special_methods_and_calls_through_c(lab, python):
    recording, report = lab.profile(python, "shapes.py")
    assert_found(recording, *report["truths"])


@pytest.mark.often("3.6", "3.10", "debian", "3.13", "3.15")
@pytest.mark.pythons(*since(3, 6))
def test_coroutines(lab, python):
    recording, report = lab.profile(python, "coroutines.py")
    assert_found(recording, *report["truths"])


@pytest.mark.often("3.8", "3.12", "3.14t")
@pytest.mark.pythons(*WITH_ZLIB)
def test_thread_in_c_with_the_gil_released(lab, python):
    recording, report = lab.profile(python, "threads.py", "zlib")
    assert_found(recording, *report["truths"].values())


@pytest.mark.pythons("3.8", "3.14", rest="slow")
def test_thread_in_the_kernel(lab, python):
    child = lab.start(python, "threads.py", "kernel")
    # A thread that wakes is billed for the time that it waits to preempt one in the kernel, which
    # would falsify the truth on 2.7, where wake-ups are frequent. Batch threads do not preempt.
    for tid in os.listdir(f"/proc/{child.pid}/task"):
        os.sched_setscheduler(int(tid), os.SCHED_BATCH, os.sched_param(0))
    recording, report = lab.record(child)
    assert_found(recording, *report["truths"].values())


@pytest.mark.often("3.8", "3.14")
@pytest.mark.pythons(*FAMILIES, rest="slow")
@pytest.mark.parametrize("kind", ["calls", "generators", "c"])
def test_1024_frames_are_whole(lab, python, kind):
    recording, truth = lab.record(lab.start(python, "deep.py", kind, 1024), rate_hz=499)
    assert len(truth["stack"]) >= 1021
    assert_found(recording, truth)


@pytest.mark.pythons("3.8", "debian", "3.14", rest="slow")
@pytest.mark.parametrize("depth, flags, kept", [(3000, [], 1024), (40, ["--max-depth", 32], 32)])
def test_a_deeper_stack_keeps_its_leaf_end(lab, python, depth, flags, kept):
    child = lab.start(python, "deep.py", "calls", depth)
    recording, truth = lab.record(child, *flags, rate_hz=499)

    burning = recording.stacks.through("burn")
    assert_seconds(recording, burning, truth["seconds"], "burn")
    for stack in burning:
        assert stack[0] == Frame("[truncated]")
        assert len(code_frames(stack)) == kept
        callers = code_frames(stack)[:names(stack).index("work")]
        assert [frame.line for frame in callers] == [
            line for _, _, line in truth["stack"][-len(callers):]]
    assert recording.stats["losses"]["too_deep"] >= burning.total()


@pytest.mark.often("2.7", "3.10", "debian", "3.12", "3.14")
def test_code_that_reuses_an_address_has_its_own_name(lab, python):
    recording, report = lab.profile(python, "reuse.py")
    # The free-threaded allocator seldom hands the same block out at once.
    assert python.free_threaded or len(set(report["addresses"])) < len(report["addresses"])
    assert_found(recording, *report["truths"])
