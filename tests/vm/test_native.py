"""Native and kernel frames on every kernel and processor."""

import re
from pathlib import Path

import pytest

from checks import LEAST_SAMPLES, RATE_HZ, SECONDS, assert_says
from support import natives
from support.folded import is_whole

pytestmark = pytest.mark.pythons("3.14")


def leaves(lab, python, leaf, *flags):
    found = natives.leaves(*natives.record(lab, python, leaf, *flags, seconds=3 * SECONDS,
                                           rate_hz=RATE_HZ))
    assert not found.through(natives.ELSEWHERE.name).through(leaf).where(is_whole)
    return found.where(lambda stack: stack[:1] and stack[0].name == leaf)


@pytest.mark.pythons("3.10", "debian", "3.14")
def test_callbacks_interleave(lab, python):
    assert leaves(lab, python, "spin").ending_in("count_down").total() >= LEAST_SAMPLES


def test_a_sample_in_the_vdso_is_unwound(lab, python):
    found = leaves(lab, python, "in_vdso").through("read_clock").through("clock_gettime")
    assert found.where(lambda stack: stack[-1].file == "[vdso]").total() >= LEAST_SAMPLES, found


@pytest.mark.parametrize("leaf, mode, last", [("in_call", "cpu", "vfs_read"),
                                              ("in_sleep", "wall", "hrtimer_nanosleep")])
def test_kernel_frames_stand_on_native_ones(lab, python, leaf, mode, last):
    found = leaves(lab, python, leaf, "--native", "--kernel", "--mode", mode).through(last)
    assert found.total() >= LEAST_SAMPLES
    assert not found.where(lambda stack: any("bpf" in frame.name for frame in stack))


def test_hidden_kernel_names_are_explained(lab, python):
    setting = Path("/proc/sys/kernel/kptr_restrict")
    lab.callback(setting.write_text, setting.read_text())
    setting.write_text("2")
    recording, _ = natives.record(lab, python, "in_call", "--kernel", seconds=SECONDS,
                                  rate_hz=RATE_HZ)
    assert_says(recording.stderr, "kptr_restrict")
    assert recording.stacks.through("third").through("[kernel]").total() >= LEAST_SAMPLES
    assert not re.search("ffff", repr(recording.stacks))
