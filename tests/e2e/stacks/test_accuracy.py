"""On workloads built to catch a sampler out, stacks are real and whole."""

import pytest

from support.accuracy import KINDS, MIN_REAL, MIN_WHOLE, Oracle
from support.folded import Frame
from support.truth import assert_seconds, matching

RATE_HZ = 4999


def assert_accurate(lab, python, kinds, seconds):
    oracle = Oracle(lab, python, kinds)
    child = lab.start(python, "adversary.py", "sample", seconds, lab.folder, *kinds)
    recording, _ = lab.record(child, rate_hz=RATE_HZ)
    verdict = oracle.judge(recording.stacks)
    assert verdict.samples >= 0.75 * RATE_HZ * seconds * len(kinds)
    assert verdict.real >= MIN_REAL, f"of {verdict.samples}, never existed: {verdict.wrong!r}"
    assert verdict.whole >= MIN_WHOLE, f"{recording.stats['losses']}\n{verdict.partial!r}"


@pytest.mark.often("2.7", "3.8", "3.10", "debian", "3.12", "3.14", "3.14t")
def test_all_kinds_together(lab, python):
    assert_accurate(lab, python, KINDS, 0.2)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind(lab, python, kind):
    assert_accurate(lab, python, [kind], 2)


@pytest.mark.slow
@pytest.mark.pythons("3.13", "3.14", "3.15")
def test_under_the_jit(lab, python):
    lab.env["PYTHON_JIT"] = "1"
    assert_accurate(lab, python, KINDS, 1)


@pytest.mark.pythons("3.8", "3.14", rest="slow")
def test_old_code_replaced_in_a_deep_stack_gets_its_own_name(lab, python):
    """The worst case of checking in rotation: nothing but the code itself shows the change."""
    recording, report = lab.record(lab.start(python, "reuse.py", 0.1, 60), rate_hz=RATE_HZ)
    wrong = 0
    for number, truth in enumerate(report["truths"]):
        stacks = recording.stacks.through(f"witness_{number}")
        assert_seconds(recording, stacks, truth["seconds"], number)
        wrong += stacks.total() - matching(stacks, truth).total()
    assert wrong <= (1 - MIN_REAL) * recording.stacks.total()


@pytest.mark.pythons("3.10", "3.12", "3.13", rest="slow")
def test_a_reloaded_function_is_mistaken_for_one_rotation_at_most(lab, python):
    """And for no sample where the interpreter counts its code."""
    recording, report = lab.record(lab.start(python, "reloader.py"), rate_hz=RATE_HZ)
    wrong = 0
    for number, truth in enumerate(report["truths"]):
        stacks = recording.stacks.through("work").through(f"witness_{number}")
        assert_seconds(recording, stacks, truth["seconds"], number)
        wrong += stacks.total() - matching(stacks, truth).total()
    depth = max(map(len, recording.stacks))
    assert wrong <= (0 if python.version >= (3, 12) else 2 * depth)


@pytest.mark.pythons("debian")
def test_the_oracle_tells_look_alikes_apart(lab, python):
    oracle = Oracle(lab, python, ["middle_code"])
    real = next(stack for stack in oracle.stacks if stack[-1][0] == "leaf2")
    *callers, middle, leaf = (Frame(*frame) for frame in real)
    lost = Frame("[truncated]")

    assert oracle.allows((*callers, middle, leaf))
    assert oracle.allows((lost, middle, leaf))
    assert not oracle.allows((middle, leaf))
    assert not oracle.allows((*callers, leaf))
    assert not oracle.allows((Frame("[no python frame]"),))
    for change in [{"name": "run"}, {"file": "<one>"}, {"line": middle.line + 9}]:
        assert not oracle.allows((*callers, middle._replace(**change), leaf))
        assert not oracle.allows((lost, middle._replace(**change), leaf))
