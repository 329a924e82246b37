"""Judges samples of workloads/adversary.py against the stacks that can exist in it."""

import json
import os
from dataclasses import dataclass

from support.folded import LOSS_MARKERS, Stacks, is_whole

KINDS = ("calls", "generators", "exceptions", "leaf_code", "middle_code", "namesakes", "reloads")
MIN_REAL = 0.999
MIN_WHOLE = 0.995


@dataclass
class Verdict:
    samples: int
    wrong: Stacks
    partial: Stacks

    @property
    def real(self):
        return 1 - self.wrong.total() / self.samples

    @property
    def whole(self):
        return 1 - self.partial.total() / self.samples


def _key(frame):
    return frame.bare_name, os.path.basename(frame.file or ""), frame.line or None


def _pieces(stack):
    """The runs of frames between the marks of loss."""
    pieces = [()]
    for frame in stack:
        if frame.name in LOSS_MARKERS:
            pieces.append(())
        else:
            pieces[-1] += (_key(frame),)
    return filter(None, pieces)


class Oracle:
    def __init__(self, lab, python, kinds):
        # Any time above zero gives at least one round.
        tracer = lab.start(python, "adversary.py", "oracle", 0.02, lab.folder, *kinds)
        tracer.turn()
        tracer.resume()
        assert tracer.wait() == 0
        listed = json.loads((lab.folder / "stacks.json").read_text())
        stacks = {tuple(map(tuple, stack)) for stack in listed}
        self.stacks = {stack[:end + 1] for stack in stacks for end in range(len(stack))}
        self.pieces = {stack[start:] for stack in self.stacks for start in range(len(stack))}

    def allows(self, stack):
        """A stack that admits to a gap must still be right in what it does show."""
        if stack[-1].name == "[gc]":  # no frame, so the trace cannot list it
            stack = stack[:-1]
        known = self.stacks if is_whole(stack) else self.pieces
        return all(piece in known for piece in _pieces(stack))

    def judge(self, stacks):
        return Verdict(stacks.total(), stacks.where(lambda stack: not self.allows(stack)),
                       stacks.where(lambda stack: not is_whole(stack)))
