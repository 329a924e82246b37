"""Tasks whose awaits are known: awaiters.py SCENE LOOP [NUMBER...]. Needs 3.8.

LOOP is asyncio or uvloop. A scene that takes time reports `seconds`, by the function that waited.
"""

import asyncio
import contextvars
import os
import random
import sys
import threading
import time
from collections import Counter

from harness import burn, pause, report

SCENE, LOOP, *NUMBERS = sys.argv[1:]
TENANT = contextvars.ContextVar("tenant")
seconds = Counter()
kept = []


def run(coroutine):
    loop = __import__(LOOP).new_event_loop()
    asyncio.set_event_loop(loop)
    return loop.run_until_complete(coroutine)


def run_aside(coroutine, name="loop"):
    threading.Thread(target=run, args=[coroutine], name=name, daemon=True).start()


def start(coroutine):
    kept.append(asyncio.ensure_future(coroutine))
    return kept[-1]


async def forever():
    await asyncio.sleep(3600)


async def timed_sleep(name, length):
    before = time.monotonic()
    await asyncio.sleep(length * random.uniform(0.5, 1.5))
    seconds[name] += time.monotonic() - before


async def database(unit):
    await timed_sleep("database", 6 * unit)


async def cache(unit):
    await timed_sleep("cache", unit)


async def backend(unit):
    await timed_sleep("backend", 3 * unit)


async def order(unit):
    await cache(unit)
    await database(unit)
    await backend(unit)


async def orders(unit, end):
    await asyncio.sleep(random.uniform(0, 5 * unit))
    while time.monotonic() < end:
        await order(unit)


async def timed(count, length):
    """Tasks that last, and go from await to await."""
    pause()
    unit, end = 0.01 if count < 1000 else 0.15, time.monotonic() + length
    await asyncio.gather(*(orders(unit, end) for _ in range(int(count))))
    pause(seconds=seconds)


async def forked(count, length):
    """The same in a fork that is made during the recording, as a server's worker is."""
    async def worker(end):
        await asyncio.gather(*(orders(0.01, end) for _ in range(int(count))))
        pause(seconds=seconds)

    pause()
    if os.fork() == 0:
        run(worker(time.monotonic() + length))
        os._exit(0)
    os.wait()


async def connection(parked):
    await (forever() if parked else order(0.002))


async def client(end):
    while time.monotonic() < end[0]:
        await asyncio.ensure_future(connection(False))


async def park(count):
    for _ in range(int(count)):
        start(connection(True))
    await asyncio.sleep(0)


async def brief(count, length):
    """Tasks of 20 ms among parked ones, which start with the same coroutine.

    They are under way before the recording, and each may take the addresses of the one before.
    """
    await park(count)
    end = [float("inf")]
    clients = asyncio.gather(*(client(end) for _ in range(20)))
    await asyncio.sleep(0.05)
    await asyncio.get_event_loop().run_in_executor(None, pause)
    seconds.clear()
    end[0] = time.monotonic() + length
    await clients
    pause(seconds=seconds)


async def few(count, length):
    """Tasks that are as old as the parked ones, but work."""
    async def worker():
        await orders(0.01, await go)

    go = asyncio.get_event_loop().create_future()
    workers = [start(worker()) for _ in range(20)]
    await park(count)
    pause()
    go.set_result(time.monotonic() + length)
    await asyncio.wait(workers)
    pause(seconds=seconds)


async def parked(count):
    """Parked tasks, beside one that keeps the loop turning."""
    await park(count)
    report()
    while True:
        await asyncio.sleep(0.01)


async def left():
    await forever()


async def right():
    await forever()


async def by_gather():
    await asyncio.gather(left(), asyncio.sleep(0), right())


async def by_nested_gather():
    await asyncio.gather(asyncio.gather(left()), asyncio.shield(right()))


async def by_wait_for():
    await asyncio.wait_for(left(), 3600)


async def by_wait_for_task():
    await asyncio.wait_for(start(left()), 3600)


async def by_wait():
    await asyncio.wait([start(left()), start(right())])


async def by_shield():
    await asyncio.shield(left())


async def by_await():
    await start(left())


async def by_python_task():
    await asyncio.tasks._PyTask(by_await())


async def by_as_completed():
    for future in asyncio.as_completed([left(), right()]):
        await future


async def by_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(left())
        group.create_task(by_gather())


async def beside_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(in_group())
        await forever()


async def in_group():
    await forever()


async def shared():
    await forever()


async def first_sharer(task):
    await task


async def second_sharer(task):
    await task


async def by_gather_of_futures():
    await asyncio.gather(asyncio.get_event_loop().create_future())


async def knot(tasks, other):
    await tasks[other]


async def with_tenant():
    TENANT.set("acme")
    await forever()


async def family():
    """Each way for a task to await others, all parked."""
    task, knots = start(shared()), []
    knots += [start(knot(knots, 1)), start(knot(knots, 0))]
    for each in [by_gather, by_nested_gather, by_wait_for, by_wait_for_task, by_wait, by_shield,
                 by_await, by_python_task, by_as_completed, by_gather_of_futures, with_tenant,
                 *([by_group, beside_group] if sys.version_info >= (3, 11) else [])]:
        start(each())
    start(first_sharer(task))
    start(second_sharer(task))
    start(asyncio.sleep(0))  # it is done, and still there
    await asyncio.sleep(0.05)
    pause()
    pause()


async def yielder():
    await asyncio.sleep(0)


async def woken(event):
    await event.wait()


async def oversleeper():
    await asyncio.sleep(0.05)


async def unstarted():
    pass


async def hogged():
    """Tasks in each way of being ready, while another keeps the loop."""
    event = asyncio.Event()
    for coroutine in [yielder(), woken(event), oversleeper(), left()]:
        start(coroutine)
    await asyncio.sleep(0)
    event.set()
    start(unstarted())
    time.sleep(0.1)
    pause()
    burn(0.3)
    pause()


async def serve(count, ready):
    await park(count)
    ready.wait()
    await asyncio.get_event_loop().create_future()


async def several():
    """Loops in two more threads, one that has stopped, and a fork that has only inherited one."""
    ready = threading.Barrier(3)
    run_aside(serve(2, ready), "two")
    run_aside(serve(3, ready), "three")
    ready.wait()
    stopped = threading.Thread(target=run, args=[park(7)])
    stopped.start()
    stopped.join()
    await park(1)
    time.sleep(0.1)
    if os.fork() == 0:
        time.sleep(3600)
    pause()
    pause()


async def down_a(depth):
    await (down_a(depth - 1) if depth else asyncio.sleep(0 if random.random() < 0.5 else 1e-4))


async def down_b(depth):
    await (down_b(depth - 1) if depth else asyncio.sleep(0 if random.random() < 0.5 else 1e-4))


async def path_a():
    await down_a(3)


async def path_b():
    await down_b(5)


async def fidget(end):
    while time.monotonic() < end:
        await path_a()
        await asyncio.ensure_future(path_b())


async def restless(length):
    """Tasks that change their chains as fast as they can, with the same addresses."""
    pause()
    await asyncio.gather(*(fidget(time.monotonic() + length) for _ in range(4)))
    pause()


async def consume(queue):
    await queue.get()


async def await_stop():
    await asyncio.Event().wait()


async def take_lock(lock):
    await lock.acquire()


async def read_request(reader):
    await reader.readline()


async def handle(reader, writer):
    await read_request(reader)


async def call_backend(address):
    reader, writer = await asyncio.open_connection(*address)
    await reader.readline()


async def idlers():
    """Tasks that wait for work, and some that wait alike in the middle of it."""
    server, lock = await asyncio.start_server(handle, "127.0.0.1", 0), asyncio.Lock()
    await lock.acquire()
    for coroutine in [server.serve_forever(), consume(asyncio.Queue()), await_stop(), left(),
                      take_lock(lock), call_backend(server.sockets[0].getsockname())]:
        start(coroutine)
    while len(asyncio.all_tasks()) < 8:
        await asyncio.sleep(0.01)
    await asyncio.sleep(0.1)
    pause()
    pause()


run(globals()[SCENE](*map(float, NUMBERS)))
