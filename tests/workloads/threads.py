"""Threads that work at once: threads.py python|zlib|kernel says where the second spends its time.

The first is older than the recording, and the others start during it.
"""

import functools
import os
import sys
import threading

from harness import pause, work

SECONDS = 0.12
truths = {}


def step_without_gil(kind):
    if kind == "zlib":
        import zlib
        return functools.partial(zlib.compress, os.urandom(1 << 18))
    if kind == "kernel":
        return functools.partial(os.read, os.open("/dev/urandom", os.O_RDONLY), 1 << 18)
    return None


def early(go):
    go.wait()
    truths["early-bird"] = work(SECONDS)


def late(step):
    truths["late comer"] = work(SECONDS, step)


def main(kind):
    go = threading.Event()
    threads = [threading.Thread(target=early, args=[go], name="early-bird"),
               threading.Thread(target=late, args=[step_without_gil(kind)], name="late comer")]
    threads[0].start()
    pause()
    go.set()
    threads[1].start()
    truths["MainThread"] = work(SECONDS)
    for thread in threads:
        thread.join()
    pause(truths=truths)


main(*sys.argv[1:])
