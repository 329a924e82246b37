"""Works under a stack of DEPTH frames in all: deep.py calls|generators|c DEPTH [SECONDS]."""

import sys

from harness import pause, stack, work

SECONDS = float(sys.argv[3]) if len(sys.argv) > 3 else 0.15
# work() and burn(); on 2.7 also thread_time().
BELOW = 2 if sys.version_info >= (3,) else 3


def calls(left):
    if left == 1:
        return work(SECONDS)
    if left % 3:
        return calls(left - 1)
    return calls(left - 1)  # a second line, so that frames out of order show


def generators(left):
    yield work(SECONDS) if left == 1 else next(generators(left - 1))


def through_c(left):
    return work(SECONDS) if left == 1 else list(map(through_c, [left - 1]))[0]


def main(kind, depth):
    sys.setrecursionlimit(10000)
    left = int(depth) - len(stack()) - BELOW
    pause()
    truth = {"calls": calls, "generators": generators, "c": through_c}[kind](left)
    pause(**(next(truth) if kind == "generators" else truth))


main(*sys.argv[1:3])
