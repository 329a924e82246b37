"""Functions that count their own calls: calls.py SCENE. Nothing has run before the first pause."""

import collections
import functools
import gc
import itertools
import multiprocessing
import os
import signal
import sys
import threading
import time

from harness import pause

TICKET = itertools.count()
LOCK = threading.Lock()


def note():
    with LOCK:
        next(TICKET)


def charge(depth):
    note()
    return depth and charge(depth - 1)


def twin(depth):
    note()
    return depth and charge(depth - 1)


def plain(_):
    return None


def plain_twin(_):
    return None


def looping(turns):
    while turns:
        turns -= 1


def enclosing(value):
    def nested():
        return value
    return nested


def generator(turns):
    for turn in range(turns):
        yield turn


def failing():
    raise KeyError


def wrap(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)
    return wrapper


class Cart(object):
    def __init__(self):
        self.items = []

    @wrap
    def total(self):
        return 0

    @property
    def size(self):
        return 1

    @size.setter
    def size(self, value):
        pass


class Order(object):
    @staticmethod
    def total():
        return 0


if sys.version_info >= (3, 6):
    exec("async def coroutine():\n    await Later()\n    await Later()\n")


class Later(object):
    def __await__(self):
        yield


def from_recursion():
    for _ in range(20):
        charge(4)


def from_thread(ready=None):
    if ready:
        ready.wait()
    for _ in range(150):
        charge(0)


def from_worker():
    run_all([threading.Thread(target=from_thread)])
    from_recursion()
    return next(TICKET)


def run_all(threads):
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def in_fork(wait):
    """Returns a function that gives the child's count."""
    go, back = os.pipe(), multiprocessing.Pipe()
    if os.fork() == 0:
        if wait:
            os.read(go[0], 1)
        start = next(TICKET) + 1
        back[1].send(from_worker() - start)
        os._exit(0)
    return lambda: os.write(go[1], b"x") and back[0].recv()


def everywhere():
    """Old and new threads and forks call it, while signals and collections interrupt its calls."""
    old_worker, ready = in_fork(True), threading.Event()
    old_thread = threading.Thread(target=from_thread, args=[ready])
    old_thread.start()
    pause()
    new_worker = in_fork(False)
    if sys.version_info >= (3, 5):
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.0003, 0.0003)
    gc.set_threshold(5)
    ready.set()
    from_recursion()
    run_all([threading.Thread(target=from_thread) for _ in range(3)])
    old_thread.join()
    signal.setitimer(signal.ITIMER_REAL, 0)
    pause(calls=next(TICKET) + old_worker() + new_worker())


def unseen_forks():
    """On one CPU, where a fork and its thread trade their events as they take turns."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    pause()
    ready, go = os.pipe(), os.pipe()
    forks = [1, 2, 3] * 8
    for threads in forks:
        if os.fork() == 0:
            for _ in range(threads):
                run_all([threading.Thread(target=os.sched_yield)])
            os.write(ready[1], b"x")
            os.read(go[0], 1)
            from_thread()
            os._exit(0)
        os.read(ready[0], 1)
    pause()
    time.sleep(0.5)
    os.write(go[1], b"x" * len(forks))
    for _ in forks:
        os.wait()
    pause(calls=150 * len(forks))


def kinds():
    """Each kind of function is called 300 times, beside look-alikes."""
    pause()
    for _ in range(300):
        plain(1), plain_twin(1), plain_twin(1), looping(3), enclosing(1)(), list(generator(3))
        cart = Cart()
        cart.total(), Order.total(), Order.total()
        cart.size = cart.size
        plain.__code__.co_code, plain.__code__.co_names, hash(plain.__code__)
        try:
            failing()
        except KeyError:
            pass
        if "coroutine" in globals():
            collections.deque(coroutine().__await__())  # noqa: F821
    pause()


def pay(amount, card, items, *rest, **options):
    items.append(lambda: card)
    del items[:]
    options.clear()


def arguments():
    pause()
    pay(-3, "4242\x1b[2J", [1.5, ("a", None), {"sku": 10 ** 30}], True, b"\x00", note=Cart())
    pay(2 ** 70, "\u00e9\u20ac" * 100, list(range(1000, 1100)))
    pause()
    for amount in range(2000):
        pay(amount, "", [])
    pause()


def endless():
    pause()
    while True:
        plain(1)


def compiled():
    """Blanks its environment, as setproctitle does, so that only its code gives the JIT away."""
    import ctypes

    with open("/proc/self/stat") as file:
        start, end = map(int, file.read().split()[-3:-1])
    ctypes.memset(start, 0, end - start)
    for turn in range(100000):
        plain(turn)
    pause(jit=sys._jit.is_enabled())


def traced():
    sys.settrace(lambda *_: None)
    plain(1)
    pause()


def many_modules():
    """A search that reads every module reads ten billion variables."""
    module = type(sys)("large")
    vars(module).update(("name%d" % number, number) for number in range(100000))
    sys.modules.update(("alias%d" % number, module) for number in range(100000))
    pause()


globals()[sys.argv[1]]()
