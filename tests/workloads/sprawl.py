"""Spins until it is killed, in ever new stacks: sprawl.py DEPTH NAME_BYTES."""

import itertools
import sys

from harness import burn, pause


def descend(depth, leaf):
    return descend(depth - 1, leaf) if depth else leaf()


def main(depth, name_bytes):
    sys.setrecursionlimit(depth + 100)
    pause()
    for number in itertools.count():
        name = ("leaf%d" % (number % 1000)).ljust(name_bytes, "x")
        scope = {"burn": burn}
        exec("def %s(): burn(0.002)" % name, scope)
        descend(depth, scope[name])


main(*map(int, sys.argv[1:]))
