"""Runs ever new code, 40 frames deep, in ever new processes: novelty.py SECONDS.

The functions of one round are named after it, so a stack with two rounds in it is wrong.
"""

import os
import sys
import time

from harness import pause

DEPTH = 40


def run(number):
    names = ["round%d_%d_%s" % (number, depth, "x" * 150) for depth in range(DEPTH)]
    source = "def %s():\n    for _ in range(60000):\n        pass\n" % names[0]
    source += "".join("def %s():\n    %s()\n" % pair for pair in zip(names[1:], names))
    scope = {}
    exec(compile(source, "/srv/round%d.py" % number, "exec"), scope)
    scope[names[-1]]()


def main(seconds):
    first = 0
    while True:
        pause(rounds=first)
        end = time.time() + float(seconds)
        while time.time() < end:
            if os.fork() == 0:
                for number in range(first, first + 50):
                    run(number)
                os._exit(0)
            os.wait()
            first += 50


main(*sys.argv[1:])
