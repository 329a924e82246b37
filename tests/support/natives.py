"""What a recording of workloads/natives.py must show."""

import pytest

from support.folded import Frame, Stacks
from support.paths import EXTENSION, WORKLOADS

WORKLOAD = WORKLOADS / "natives.py"

ELSEWHERE = Frame("[elsewhere]")
# What stands above each Python function, up to the next.
CALLED = {"__init__": ["outer", "relay"], "between": ["inner", "relay_with_room"]}


def start(lab, python, leaf="spin", seconds=0.5, library=EXTENSION):
    if python.name == "musl":
        pytest.skip("the musl build has no ctypes")
    return lab.start(python, "natives.py", library, leaf, seconds)


def record(lab, python, leaf="spin", *flags, seconds=0.5, library=EXTENSION, **options):
    """Returns the samples under the innermost Python function, and the stack up to its call."""
    child = start(lab, python, leaf, seconds, library)
    recording, truth = lab.record(child, *(flags or ["--native"]), **options)
    return recording, woven(truth["stack"], library.name)


def woven(python_stack, library=EXTENSION.name):
    frames = []
    for name, _, line in python_stack:
        frames.append((name.rpartition(".")[2], "natives.py", line))
        frames += [(native, library, None) for native in CALLED.get(frames[-1][0], [])]
    return tuple(Frame(*frame) for frame in frames)


def bare(stack):
    return tuple(frame._replace(name=frame.bare_name) if frame.line else frame for frame in stack)


def only_python(stack):
    return tuple(frame for frame in bare(stack) if frame.line)


def leaves(recording, expected):
    """What stands on top of the expected stack, or ELSEWHERE and the whole of another."""
    found = Stacks()
    for stack, count in recording.stacks.through("third").items():
        fits = bare(stack[:len(expected)]) == expected
        found[stack[len(expected):] if fits else (ELSEWHERE, *stack)] += count
    return found


def share(found, *names, exactly=True):
    """Of the samples whose leaves are, or start with, these functions."""
    def fits(stack):
        shown = tuple(frame.name for frame in stack)
        return (shown if exactly else shown[:len(names)]) == names

    return found.where(fits).total() / found.total()
