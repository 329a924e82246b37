"""Raises exceptions in many ways, and reports its own count by function and type."""

import os
import select
import sys
import threading
import time

from harness import pause

ROUNDS = 200


class Refused(Exception):
    pass


Accented = type("Refus\xe9\u20ac" if sys.version_info >= (3,) else "Plain", (Exception,), {})


def missing_key():
    try:
        {}["key"]
    except KeyError:
        pass


def deep(depth):
    if depth == 0:
        raise Refused()
    try:
        deep(depth - 1)
    finally:
        depth = None


def through_ten_frames():
    try:
        deep(9)
    except Refused:
        pass


def raised_again():
    try:
        try:
            int("x")
        except ValueError:
            raise
    except ValueError:
        pass


def translated():
    try:
        try:
            [][0]
        except IndexError:
            raise Accented()
    except Accented:
        pass


def with_a_frame_object():
    """From 3.11 the interpreter takes another path for a frame that has its object already."""
    sys._getframe()
    try:
        1 // 0
    except ZeroDivisionError:
        pass


def only_in_c():
    hasattr(os, "nothing")
    getattr(Refused, "nothing", None)
    next(iter(()), None)


def kinds():
    for _ in range(ROUNDS):
        for function in (missing_key, through_ten_frames, raised_again, translated,
                         with_a_frame_object, only_in_c):
            function()
    return [[function, name, ROUNDS] for function, name in [
        ("missing_key", "KeyError"), ("deep", "Refused"), ("raised_again", "ValueError"),
        ("translated", "IndexError"), ("translated", Accented.__name__),
        ("with_a_frame_object", "ZeroDivisionError")]]


def repeat(function):
    for _ in range(ROUNDS):
        function()


def in_threads(function):
    threads = [threading.Thread(target=repeat, args=(function,)) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def everywhere():
    """Each fork is gone before its counts are drained."""
    in_threads(missing_key)
    for _ in range(3):
        if os.fork() == 0:
            in_threads(with_a_frame_object)
            os._exit(0)
        os.wait()
    return [["missing_key", "KeyError", 3 * ROUNDS],
            ["with_a_frame_object", "ZeroDivisionError", 9 * ROUNDS]]


def orphan():
    """The fork goes on after the process that had the breakpoints is gone."""
    if os.fork():
        os._exit(0)
    time.sleep(0.3)
    repeat(missing_key)
    return [["missing_key", "KeyError", ROUNDS]]


def paced(seconds=4, rate=10000):
    """Raises by the clock, as a server does for requests that come whatever it is doing."""
    start, count = time.time(), 0
    while count < seconds * rate:
        select.select([], [], [], 0.0005)
        while count < (time.time() - start) * rate:
            missing_key()
            count += 1
    return [["missing_key", "KeyError", count]]


def busy(seconds=4, work_us=60):
    """Raises between pieces of work, so the time that counting takes makes it raise less."""
    end, count = time.time() + seconds, 0
    while time.time() < end:
        # By the clock, so that the rate does not follow the machine's speed.
        done = time.time() + work_us * 1e-6
        while time.time() < done:
            pass
        missing_key()
        count += 1
    return [["missing_key", "KeyError", count]]


def own_tracebacks():
    """Makes traceback entries without PyTraceBack_Here(), as a build that inlined it would."""
    import types

    for _ in range(100):
        types.TracebackType(None, sys._getframe(), 0, 1)
        time.sleep(0.01)
    return []


pause()
pause(raised=globals()[sys.argv[1]](*map(int, sys.argv[2:])))
