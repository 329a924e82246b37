"""Reaches work() in each way that leaves another kind of frame on the stack."""

import contextlib
import functools
import os
import signal
import sys

from harness import pause, work

SECONDS = 0.03


def generator():
    yield work(SECONDS)


def nested_generators():
    for truth in (item for item in generator()):
        yield truth


def resumed_elsewhere():
    """One generator frame, under two callers in turn."""
    def twice():
        yield work(SECONDS)
        yield work(SECONDS)

    def first(shared):
        return next(shared)

    def second(shared):
        return next(shared)

    shared = twice()
    return [first(shared), second(shared)]


def through_c():
    found = []
    sorted([0], key=lambda _: found.append(functools.reduce(lambda a, b: work(SECONDS), [0, 0])))
    return found


class Thing(object):
    def __init__(self, seconds):
        self.truth = work(seconds)

    @property
    def attribute(self):
        return work(SECONDS)

    def __getitem__(self, seconds):
        return work(seconds)


def special_methods():
    """The last round runs specialised: from 3.13, __init__ is called through a trampoline."""
    for seconds in [0] * 100 + [SECONDS]:
        thing = Thing(seconds)
        item = thing[seconds]
    return [thing.truth, item, thing.attribute]


def in_handler():
    try:
        raise ValueError
    except ValueError:
        return [work(SECONDS)]


@contextlib.contextmanager
def managed(found):
    yield
    found.append(work(SECONDS))


def on_exit():
    found = []
    with managed(found):
        pass
    return found


def class_body():
    class Body(object):
        truth = work(SECONDS)

    return [Body.truth]


def evaluated():
    return [eval("\n\nwork(SECONDS)")]


def in_signal_handler():
    found = []
    signal.signal(signal.SIGUSR1, lambda *_: found.append(work(SECONDS)))
    os.kill(os.getpid(), signal.SIGUSR1)
    return found


def traced():
    sys.settrace(lambda *_: None)
    try:
        return [work(SECONDS)]
    finally:
        sys.settrace(None)


def comprehension():
    return [work(SECONDS) for _ in range(1)]


def main():
    pause()
    truths = []
    for shape in [nested_generators, resumed_elsewhere, through_c, special_methods, in_handler,
                  on_exit, class_body, evaluated, in_signal_handler, comprehension, traced]:
        truths.extend(shape())
    pause(truths=truths)


main()
