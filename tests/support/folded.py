"""Reads collapsed stacks, and answers questions about them."""

import re
from collections import Counter
from typing import NamedTuple, Optional

_FRAME = re.compile(r"(.*?) \((.*?)(?::(\d+))?\)", re.DOTALL)
LOSS_MARKERS = ("[unknown]", "[truncated]")


class Frame(NamedTuple):
    """`Cart.add (shop/cart.py:41)`; a marker such as `[unknown]` has only a name."""

    name: str
    file: Optional[str] = None
    line: Optional[int] = None

    @classmethod
    def parse(cls, text):
        match = _FRAME.fullmatch(text)
        if match is None or text.endswith("]"):
            return cls(text)
        return cls(match[1], match[2], int(match[3]) if match[3] else None)

    @property
    def is_marker(self):
        return self.file is None

    @property
    def bare_name(self):
        return self.name.rpartition(".")[2]

    def __str__(self):
        if self.is_marker:
            return self.name
        return f"{self.name} ({self.file}{'' if self.line is None else f':{self.line}'})"


def is_whole(stack):
    return not any(frame.name in LOSS_MARKERS for frame in stack)


def code_frames(stack):
    return tuple(frame for frame in stack if not frame.is_marker)


def names(stack):
    """The function names from root to leaf, without markers."""
    return tuple(frame.name for frame in code_frames(stack))


class Stacks(Counter):
    """Samples by stack. A stack is a tuple of frames from root to leaf."""

    @classmethod
    def parse(cls, text):
        stacks = cls()
        for line in filter(None, text.split("\n")):
            frames, _, count = line.rpartition(" ")
            stacks[tuple(map(Frame.parse, frames.split(";")))] += int(count)
        return stacks

    @classmethod
    def read(cls, path):
        return cls.parse(path.read_bytes().decode("utf-8"))

    def where(self, predicate):
        return Stacks({stack: count for stack, count in self.items() if predicate(stack)})

    def through(self, name):
        """The stacks that hold this function or marker."""
        return self.where(lambda stack: any(frame.name == name for frame in stack))

    def ending_in(self, name):
        return self.where(lambda stack: names(stack)[-1:] == (name,))

    def frames(self, name):
        """The distinct frames of one function."""
        return {frame for stack in self for frame in stack if frame.name == name}

    def __repr__(self):
        lines = [f"{';'.join(map(str, stack))[-400:]} {n}" for stack, n in self.most_common(12)]
        return "\n".join([f"{self.total()} samples in {len(self)} stacks:", *lines])
