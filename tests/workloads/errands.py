"""Times one kind of work at each turn, alone or under cProfile: errands.py KIND [cprofile]."""

import cProfile
import mmap
import os
import sys

from harness import pause, thread_time

NULL = os.open("/dev/null", os.O_WRONLY)


def step(number):
    return number + 1


def charge(number):
    for _ in range(1000):
        number = step(number)
    return number


def calls():
    """A function that is called once for each thousand calls of another"""
    for number in range(1000):
        charge(number)


def hot_calls():
    """A function that does nothing, and is all that is called"""
    for number in range(5000):
        step(number)


def writes():
    """Nothing but one-byte writes"""
    for _ in range(50000):
        os.write(NULL, b"x")


def faults():
    """Nothing but page faults"""
    with mmap.mmap(-1, 64 << 20, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS) as area:
        for at in range(0, len(area), 4096):
            area[at] = 1


def timed(work):
    start = thread_time()
    cProfile.Profile().runcall(work) if sys.argv[2:] else work()
    return thread_time() - start


pause(what=globals()[sys.argv[1]].__doc__)
while True:
    pause(seconds=timed(globals()[sys.argv[1]]))
