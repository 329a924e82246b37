"""Reaches work() through tasks, chains of awaits, and delegating generators. Needs 3.6."""

import asyncio

from harness import pause, work

SECONDS = 0.02
truths = []


async def query():
    for _ in range(2):
        await asyncio.sleep(0)
        truths.append(work(SECONDS))


async def rows():
    await query()
    yield


async def list_orders():
    async for _ in rows():
        pass


async def show_order():
    await query()


async def serve():
    await asyncio.gather(list_orders(), show_order())


def inner():
    try:
        yield truths.append(work(SECONDS))
    except KeyError:
        yield truths.append(work(SECONDS))


def outer():
    yield from inner()


def main():
    pause()
    asyncio.new_event_loop().run_until_complete(serve())
    delegating = outer()
    next(delegating)
    delegating.throw(KeyError())
    pause(truths=truths)


main()
