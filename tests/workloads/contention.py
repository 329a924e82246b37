"""Threads that fight for the GIL, or stand by while another collects garbage.

usage: contention.py SCENE SECONDS
"""

import gc
import hashlib
import itertools
import sys
import time

from harness import pause, thread_time
from waits import now, start

DATA = b"x" * (32 << 20)
# It runs in an interpreter with a GIL of its own.
LONER = """
import itertools, time
def loner(end):
    while time.monotonic() < end:
        sum(itertools.repeat(1, 3000000))
loner(%r)
"""


def hog(end):
    while now() < end:
        sum(itertools.repeat(1, 20000000))  # the hog's line


def serve(end):
    while now() < end:
        time.sleep(0.001)


def digest(end):
    """Uses a CPU without the GIL."""
    while now() < end:
        hashlib.sha512(DATA)


def run_apart(end):
    try:
        import _interpreters as interpreters
    except ImportError:
        import _xxsubinterpreters as interpreters
    interpreters.run_string(interpreters.create(), LONER % end)


def starve(seconds, *others):
    pause()
    end = now() + seconds
    for thread in [start(job, end) for job in others + (serve, serve, serve, serve, hog)]:
        thread.join()
    pause(line=hog.__code__.co_firstlineno + 2)


def starve_beside_hashing(seconds):
    starve(seconds, digest)


def starve_beside_an_interpreter(seconds):
    starve(seconds, run_apart)


def doze(end):
    """Sleeps, and keeps the GIL."""
    import ctypes

    while now() < end:
        ctypes.PyDLL(None).usleep(100000)


def starve_by_sleeping(seconds):
    pause()
    end = now() + seconds
    for thread in [start(job, end) for job in (serve, serve, doze)]:
        thread.join()
    pause()


class Stopwatch(object):
    def __init__(self):
        self.cpu = self.wall = 0

    def __call__(self, phase, _=None):
        # Reading the thread's clock invites the scheduler, so that is done within the wall time.
        if phase == "start":
            self.wall -= now()
            self.cpu -= thread_time()
        else:
            self.cpu += thread_time()
            self.wall += now()


def litter(seconds, has_callbacks):
    collecting, whole = Stopwatch(), Stopwatch()
    if has_callbacks:
        gc.set_threshold(10000)  # the callbacks, which run within a collection, then weigh little
        gc.callbacks.append(collecting)
    else:
        gc.disable()
    whole("start")
    end = thread_time() + seconds
    while thread_time() < end:
        kept = [[[] for _ in range(100)] for _ in range(2000)]
        if not has_callbacks:
            collecting("start")
            gc.collect()
            collecting("stop")
        del kept[:]
    whole("stop")
    gc.disable()
    return {"cpu": collecting.cpu / whole.cpu, "wall": collecting.wall / whole.wall}


def collect(seconds):
    pause()
    pause(share=litter(seconds, hasattr(gc, "callbacks")))


def collect_in_company(seconds):
    """Without callbacks, in which the others could take the GIL."""
    gc.disable()
    for job in (digest, serve):
        start(job, float("inf"))
    pause()
    litter(seconds, False)
    pause()


if __name__ == "__main__":
    globals()[sys.argv[1]](float(sys.argv[2]))
