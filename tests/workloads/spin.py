"""Burns CPU time in one known stack each time that it is resumed: spin.py [SECONDS]."""

import sys

from harness import pause, work


def inner(seconds):
    return work(seconds)


def outer(seconds):
    return inner(seconds)


def main(seconds=0.3):
    pause()
    while True:
        pause(**outer(float(seconds)))


if __name__ == "__main__":
    main(*sys.argv[1:])
