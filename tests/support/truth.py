"""Holds a recording against what harness.work() reported."""

from support.folded import Stacks, code_frames, is_whole

# Ticks on a busy virtual machine stray this far from the scheduler's account of CPU time.
SLACK_SHARE = 0.25
SLACK_SAMPLES = 10


def _same_frame(frame, reported, qualified):
    name, file, line = reported
    return (name == (frame.name if qualified else frame.bare_name) and frame.line == line
            and f"/{file}".endswith(f"/{frame.file.lstrip('/')}"))


def _matches(stack, truth):
    frames, expected = code_frames(stack), truth["stack"]
    return (is_whole(stack) and len(frames) > len(expected) and frames[len(expected)].name == "work"
            and all(_same_frame(*pair, truth["qualified"]) for pair in zip(frames, expected)))


def matching(stacks, truth):
    """The samples taken inside that call of work(), with exactly the interpreter's stack."""
    return stacks.where(lambda stack: _matches(stack, truth))


def assert_seconds(recording, stacks, seconds, what):
    expected = seconds * recording.rate_hz
    assert abs(stacks.total() - expected) <= SLACK_SHARE * expected + SLACK_SAMPLES, (
        f"{stacks.total()} samples, not about {expected:.0f}, for {what}\n{recording.stacks!r}")


def assert_found(recording, *truths):
    """Each stack has its share of samples, and (to 1 in 1,000) work() stands under no other."""
    seconds = {}
    for truth in truths:
        key = repr(truth["stack"])
        seconds[key] = (truth, seconds.get(key, (None, 0))[1] + truth["seconds"])
    assert seconds, "the workload reported nothing"
    working = recording.stacks.through("work")
    found = Stacks()
    for truth, total in seconds.values():
        stacks = matching(working, truth)
        assert_seconds(recording, stacks, total, truth["stack"][-6:])
        found += stacks
    wrong = Stacks(working.where(is_whole) - found)
    assert wrong.total() <= working.total() // 1000, f"stacks that never existed: {wrong!r}"
