"""Serves made-up requests without pause. Each makes 1 MB of short-lived objects, and may leak 8 kB.

    leaky.py LEAK [WORKERS]
"""

import asyncio
import collections
import ctypes
import functools
import itertools
import logging
import os
import random
import sys
import time

from harness import report


class Entry:
    def __init__(self, size):
        self.body = "x" * size


def entries():
    return [Entry(300 + i) for i in range(20)]


def build_feed():
    return [{"id": i, "body": "y" * (300 + i % 40)} for i in range(random.randrange(1000, 2000))]


class Keeper(logging.Handler):
    def __init__(self):
        super().__init__()
        self.records = []

    def emit(self, record):
        self.records.append(record)


@functools.lru_cache(maxsize=10 ** 6)
def quote(number):
    return entries()


def make_recorder():
    seen = []
    return lambda: seen.extend(entries())


async def watch():
    watched = entries()
    await asyncio.sleep(1e6)
    return watched


AUDIT, FRAMES = [], {}
MOVING, SCRATCH = entries(), []
RECENT = collections.deque(maxlen=3)
remember = make_recorder()
logging.getLogger("shop").addHandler(Keeper())
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p


def leak_array(number):
    import numpy

    FRAMES[number] = numpy.ones((40, 25))[::2]  # a view, which keeps all of its base


def move_table(number):
    """No leak: a small list keeps its entries, but its table moves, and the old one is reused."""
    MOVING[20:] = [None] * (number % 5 * 60)
    SCRATCH[:] = [[None] * size for size in range(20, 300, 2)]


def churn(number):
    """Garbage cycles, a bounded cache and short tasks, none of which is a leak."""
    cycle = entries()
    cycle.append(cycle)
    RECENT.append([Entry(300) for _ in range(random.randrange(200))])
    asyncio.ensure_future(asyncio.sleep(0.02, entries()))


LEAKS = {
    "list": lambda number: AUDIT.append(entries()),
    "cache": quote,
    "closure": lambda number: remember(),
    "logging": lambda number: logging.getLogger("shop").warning("%s", "z" * (8000 + number % 9)),
    "tasks": lambda number: asyncio.ensure_future(watch()),
    "numpy": leak_array,
    "native": lambda number: ctypes.memset(libc.malloc(200_000), 1, 200_000),
    "moving": move_table,
    "none": lambda number: None,
}


def handle(leak, number):
    items = build_feed()
    leak(number)
    churn(number)
    time.sleep(0.005)
    return len(items)


async def serve(leak):
    for number in itertools.count():
        handle(leak, number)
        await asyncio.sleep(0.005)
        if number == 10:
            report(pid=os.getpid())


for _ in range(int(sys.argv[2]) - 1 if sys.argv[2:] else 0):
    if os.fork() == 0:
        break
asyncio.run(serve(LEAKS[sys.argv[1]]))
