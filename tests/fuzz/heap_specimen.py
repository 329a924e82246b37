"""A small heap with every kind of object and root that a census knows, asleep for good.

A run of the fuzzer visits every object, so this imports almost nothing but C modules.
"""

import _collections
import _contextvars
import _functools
import _thread
import _weakrefset
import array
import gc
import posix
import sys
from time import sleep

Module = type(sys)


class Line:
    __slots__ = ("parts", "__dict__")

    def __init__(self, number):
        self.parts = _collections.deque([{number, "x" * number}, bytearray(number)])
        self.by_name = _collections.OrderedDict(first=(number, [number / 2] * number))


class Plain:
    def __init__(self, **attributes):
        for name, value in attributes.items():
            setattr(self, name, value)


class Pair(tuple):
    """Its instances keep their dict after their items, as do those of Count."""


class Count(int):
    pass


class Text(str):
    pass


class AbstractEventLoop:
    def __init__(self):
        self.ready = []

    def get_debug(self):
        return False

    def call_soon(self, callback, *arguments, context):
        self.ready.append(callback)


def import_tasks():
    """Imports _asyncio without asyncio, which would make the heap several times as large."""
    for name in ("asyncio", "asyncio.base_futures", "asyncio.base_tasks", "asyncio.coroutines",
                 "asyncio.events", "asyncio.exceptions", "asyncio.tasks", "inspect", "traceback"):
        sys.modules[name] = Module(name)
        sys.modules[name].__getattr__ = lambda name: bool
    sys.modules["weakref"] = _weakrefset
    return __import__("_asyncio")


def start_tasks():
    async def wait(future):
        await future

    tasks, loop = import_tasks(), AbstractEventLoop()
    tasks._set_running_loop(loop)
    loop.futures = [tasks.Future(loop=loop) for _ in range(3)]
    started = [tasks.Task(wait(future), loop=loop, name=name)
               for future, name in zip(loop.futures, (None, None, "named"))]
    sys.modules["asyncio.tasks"].all_tasks = _weakrefset.WeakSet(started)
    while loop.ready:
        loop.ready.pop()()
    return started


def closure(captured):
    return lambda default=[1]: captured


def suspended(*held):
    def generate():
        for item in held:
            yield item

    generator = generate()
    next(generator)
    return generator


def returned_frame(argument):
    return sys._getframe()


def with_attribute(instance):
    instance.note = [instance.__class__]
    return instance


def subclasses(base):
    return [base] + [below for child in type.__subclasses__(base) for below in subclasses(child)]


def shrink():
    """Empties most modules and built-in types. Little Python can run after this."""
    kept = ("__main__", "asyncio", "asyncio.tasks", "_asyncio", "_weakrefset", "sys")
    unused = [vars(module) for module in sys.modules.values() if module.__name__ not in kept]
    unused += [gc.get_referents(vars(each))[0] for each in subclasses(object)
               if each.__module__ not in kept and each not in (dict, list, type)]
    collect = gc.collect
    gc.disable()
    while unused:
        unused.pop().clear()
    collect()


def rest(ready):
    ready.release()
    sleep(1e6)


async def main(write):
    ready = _thread.allocate_lock()
    ready.acquire()
    _thread.start_new_thread(rest, (ready,))
    ready.acquire()
    message = b"%d" % _thread.get_ident()
    shrink()
    garbage = Plain()
    garbage.cycle = [garbage, lambda: 0]
    del garbage
    write(1, message)
    sleep(1e6)


LINES = [Line(number) for number in range(20)]
LARGE = [[None] * 300, dict.fromkeys(range(260)), set(range(100)), _collections.deque([0] * 300)]
BUFFERS = [bytes(70000), bytearray(70000), array.array("d", [1.5] * 9)]
ATOMS = ["é€😀", Text("text"), 7 ** 80]
INSTANCES = [Plain(a=[], b=()), vars(Plain(a=[])), Plain(**{"no name": [], "": [], "é" * 70: []}),
             Plain(**{f"a{number}": number for number in range(130)}),
             with_attribute(Pair("ab")), with_attribute(Count(7 ** 30))]
CHAIN = _functools.reduce(lambda inner, _: Plain(next=[inner]), range(30), None)
CODE = [closure([]), suspended([], {}), returned_frame([])]
CACHE = _functools._lru_cache_wrapper(closure, 4, False, tuple)
CACHE(1)
VARIABLE = _contextvars.ContextVar("tenant")
VARIABLE.set([])
TASK = start_tasks()[0]
main(posix.write).send(None)
