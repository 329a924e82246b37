# -*- coding: utf-8 -*-
"""Threads that are stuck in the way that the first argument names, for `dump`."""

import gc
import itertools
import os
import sys
import threading
import time

from harness import pause

ON_X86 = os.uname()[4] == "x86_64"
TIDS = {}


def libc():
    import ctypes

    return ctypes.CDLL(None)


def own_tid():
    if hasattr(threading, "get_native_id"):
        return threading.get_native_id()
    return libc().syscall(186 if ON_X86 else 178)


def start(name, target, *args):
    def run():
        TIDS[name] = own_tid()
        target(*args)

    thread = threading.Thread(target=run, name=name)
    thread.daemon = True
    thread.start()


def other_threads():
    stacks = {}
    for thread in threading.enumerate():
        frame, frames = sys._current_frames()[thread.ident], []
        while frame is not None:
            frames.append([frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno])
            frame = frame.f_back
        if thread.name in TIDS:
            stacks[thread.name] = {"id": thread.ident, "tid": TIDS[thread.name], "frames": frames}
    return stacks


def tell():
    """Each turn reports the other threads as the interpreter sees them."""
    while True:
        pause(threads=other_threads())


class Account(object):
    def __init__(self):
        self.lock = threading.Lock()
        self.taken = threading.Event()

    def transfer(self, other):
        with self.lock:
            self.taken.set()
            other.taken.wait()
            other.lock.acquire()


def descend(depth):
    if depth == 0:
        time.sleep(3600)
    yield list(descend(depth - 1)) if depth % 50 == 0 else recurse(depth - 1)


def recurse(depth):
    return next(descend(depth)) if depth % 25 == 0 else recurse(depth - 1)


def deadlock():
    a, b = Account(), Account()
    start("a-to-b", a.transfer, b)
    start("b-to-a", b.transfer, a)
    start("deep", recurse, 300)
    tell()


def pool():
    for number in range(int(sys.argv[2])):
        start("worker-%d" % number, threading.Event().wait)
    tell()


def hog():
    def tick():
        while True:
            time.sleep(0.001)

    start("starved", tick)
    pause()
    sum(itertools.repeat(0))


def finaliser():
    class Cycle(object):
        def __del__(self):
            time.sleep(3600)

    def collect():
        garbage = [Cycle()]
        garbage.append(garbage)
        del garbage
        gc.collect()

    gc.disable()
    start("collector", collect)
    tell()


def variables():
    def hold(number, text, *rest, **options):
        nothing, truth, zero, negative, large = None, True, 0, -1000000000, -7 ** 100
        floats = [0.1, -2.0, 1e16, 1.5e-7, 123456.789, float("inf"), 1e15, 0.0001]
        data, wide, quoted = b"\x00\xff'\n", u"ż\U0001f600\x1b[2J", "it's"
        nested, captured = {"a": [1, (2,)], 3: {}}, ()
        exact = dict((name, repr(value)) for name, value in locals().items())
        huge, vast, long_text, many, loop = 10 ** 500, 1 << 99999, "x" * 9999, [7] * 999, []
        loop.append(loop)
        other = Account()
        pause(exact=exact)
        return lambda: (text, captured), locals()

    hold(42, "secret", 1, 2, key=None)


def busy():
    """Calls two chains in turn. Their frames end by returning, or with an argument by an error."""
    keys = {} if sys.argv[2:] else {0: 0}

    def leaf():
        return keys[0]

    def left():
        under_left()

    def under_left():
        leaf()

    def right():
        leaf()

    pause()
    while True:
        for chain in left, right:
            try:
                chain()
            except KeyError:
                pass


def uninterruptible():
    """The parent of a vfork() is in state D until its child calls exec, which a FIFO delays."""
    os.mkfifo(sys.argv[2])
    pause()
    os.posix_spawn("/bin/true", ["true"], {},
                   file_actions=[(os.POSIX_SPAWN_OPEN, 9, sys.argv[2], os.O_RDONLY, 0)])


def unreadable():
    """A page of a running function's file name goes to a userfaultfd that nobody serves."""
    import ctypes
    import fcntl
    import struct

    size = os.sysconf("SC_PAGE_SIZE")
    code = compile("pause(hangs=True)", "x" * 3 * size, "exec")
    page = (id(code.co_filename) + 2 * size) & -size
    fd = libc().syscall(323 if ON_X86 else 282, 0)
    if fd < 0:
        pause(hangs=False)
    fcntl.ioctl(fd, 0xc018aa3f, struct.pack("3Q", 0xaa, 0, 0))  # UFFDIO_API
    fcntl.ioctl(fd, 0xc020aa00, struct.pack("4Q", page, size, 1, 0))  # UFFDIO_REGISTER
    libc().madvise(ctypes.c_void_p(page), ctypes.c_size_t(size), 4)  # MADV_DONTNEED
    exec(code)


globals()[sys.argv[1]]()
