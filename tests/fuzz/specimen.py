"""A process with a little of everything that is read, asleep for good."""

import asyncio
import functools
import os
import sys
import threading
import time


def rest():
    threading.Event().wait()


class Cart:
    @functools.lru_cache()
    def total(self, *items, **options):
        def nested(text="é€😀", data=b"\0" * 200, number=-7 ** 80,
                   values=([1.5, None], {"a": True})):
            threading.Timer(0.05, os.write, [1, b"%d" % threading.get_ident()]).start()
            time.sleep(1e6)
            return self

        return list(map(lambda _: nested(), [1]))


async def child():
    await asyncio.sleep(1e6)


async def main():
    waiting = asyncio.gather(child(), child())
    await asyncio.sleep(0)
    # Fewer modules make a search through them quick.
    wanted = {"__main__", "threading", "asyncio", "asyncio.tasks", "_asyncio"}
    kept = [waiting] + [sys.modules.pop(name) for name in set(sys.modules) - wanted]
    Cart().total(1, 2, gift=len(kept))


threading.Thread(target=rest, name="résting", daemon=True).start()
asyncio.run(main())
