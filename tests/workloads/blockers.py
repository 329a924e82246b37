"""Blocks an event loop in known ways, between things that are no stalls: blockers.py LOOP SCENE.

LOOP is asyncio, select (asyncio on select()), uvloop, trio or gevent.
"""

import contextvars
import gc
import multiprocessing
import os
import select
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import pause, report

try:
    import ctypes
except ImportError:
    ctypes = None

LENGTH = 0.2
truths = []


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def compute():
    spin(LENGTH)


def sleep():
    time.sleep(LENGTH)


def receive():
    ours, theirs = socket.socketpair()
    ours.settimeout(LENGTH)
    try:
        ours.recv(1)
    except socket.timeout:
        pass


def use_epoll():
    select.epoll().poll(LENGTH)


def take_lock():
    lock = threading.Lock()
    lock.acquire()
    lock.acquire(timeout=LENGTH)


def want_gil():
    holder = threading.Thread(target=ctypes.PyDLL(None).usleep, args=(int(LENGTH * 1e6),))
    holder.start()
    holder.join()


class Garbage:
    def __del__(self):
        spin(LENGTH)


def collect():
    garbage = Garbage()
    garbage.itself = garbage
    del garbage
    gc.collect()


def nap_often():
    for _ in range(200):
        time.sleep(LENGTH / 200)


def minor_part():
    time.sleep(0.35 * LENGTH)


def mostly_compute():
    minor_part()
    for _ in range(20):
        compute_briefly()


def compute_briefly():
    spin(LENGTH / 20)


def sleep_in_halves():
    time.sleep(0.4 * LENGTH)
    contextvars.copy_context().run(time.sleep, 0.45 * LENGTH)


def timed(blocker):
    start, clock = time.time(), time.monotonic()
    blocker()
    truths.append({"function": blocker.__name__, "start": start, "tid": threading.get_native_id(),
                   "seconds": time.monotonic() - clock})


def hang():
    pause(tid=threading.get_native_id())


def run_fork():
    child = multiprocessing.get_context("fork").Process(target=sleep)
    child.start()
    return child


BLOCKERS = [compute, sleep, receive, use_epoll, take_lock, want_gil, collect, nap_often,
            mostly_compute, sleep_in_halves]


class Asyncio:
    def __init__(self, name):
        import asyncio
        import selectors
        self.asyncio, self.sleep = asyncio, asyncio.sleep
        self.new_loop = {
            "asyncio": asyncio.new_event_loop,
            "select": lambda: asyncio.SelectorEventLoop(selectors.SelectSelector()),
            "uvloop": lambda: __import__("uvloop").new_event_loop()}[name]

    def run(self, scene):
        self.new_loop().run_until_complete(scene(self))

    async def step(self, function, *args, name):
        async def task():
            function(*args)

        await self.asyncio.get_running_loop().create_task(task(), name=name)

    async def in_pool(self, function):
        await self.asyncio.get_running_loop().run_in_executor(
            ThreadPoolExecutor(), contextvars.copy_context().run, function)


class Trio:
    def __init__(self, _):
        import trio
        self.trio, self.sleep, self.in_pool = trio, trio.sleep, trio.to_thread.run_sync

    def run(self, scene):
        self.trio.run(scene, self)

    async def step(self, function, *args, name):
        async def task():
            function(*args)

        async with self.trio.open_nursery() as nursery:
            nursery.start_soon(task, name=name)


class Gevent:
    """Its coroutines never suspend, so one send() runs a whole scene."""

    def __init__(self, _):
        import gevent
        self.gevent = gevent

    def run(self, scene):
        self.gevent.spawn(next, scene(self).__await__(), None).get()

    async def sleep(self, seconds):
        self.gevent.sleep(seconds)

    async def step(self, function, *args, name):
        self.gevent.spawn(function, *args).get()

    async def in_pool(self, function):
        self.gevent.get_hub().threadpool.apply(function)


async def each(loop):
    for blocker in BLOCKERS:
        if blocker is want_gil and not (ctypes and getattr(sys, "_is_gil_enabled", lambda: True)()):
            continue
        # gevent's monkey patch removes epoll, so a wait in it is taken for the hub's.
        if blocker is not use_epoll or not isinstance(loop, Gevent):
            await loop.sleep(0.02)
            await loop.step(timed, blocker, name=f"task-{blocker.__name__}")
    await loop.sleep(0.02)


async def decoys(loop):
    await loop.sleep(LENGTH)
    await loop.in_pool(sleep)
    await loop.in_pool(compute)
    for _ in range(150):
        await loop.step(spin, 0.001, name="brief")
        await loop.step(time.sleep, 0.001, name="brief")


async def all_kinds(loop):
    await decoys(loop)
    await each(loop)


async def at_once(loop):
    await loop.step(timed, sleep, name="first")


async def forks(loop):
    child = run_fork()
    while child.is_alive():
        await loop.sleep(0.02)
    await at_once(loop)


async def stuck(loop):
    await loop.sleep(0.02)
    await loop.step(hang, name="stuck")
    await loop.sleep(0.02)


async def flood(loop):
    for _ in range(150):
        await loop.step(timed, nap, name="nap")
        await loop.sleep(0.001)


def nap():
    time.sleep(0.02)


def in_threads(loop):
    async def scene(loop):
        await loop.sleep(LENGTH)
        await at_once(loop)
        await loop.sleep(LENGTH)

    # Each loop waits in a context that is entered itself.
    threads = [threading.Thread(target=contextvars.Context().run, args=(loop.run, scene))
               for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def main(name, scene):
    # This runs before asyncio's hook, which takes the parent's loop from a fork.
    os.register_at_fork(after_in_child=lambda: time.sleep(0.001))
    loop = {"trio": Trio, "gevent": Gevent}.get(name, Asyncio)(name)
    gc.freeze()
    pause()
    if scene == "threads":
        in_threads(loop)
    else:
        loop.run(globals()[scene])
    if name != "gevent":  # whose main greenlet would keep the hub from running
        contextvars.Context().run(sleep)
    report(truths=truths)


main(*sys.argv[1:])
