"""A FastAPI service that gives every label, kind of event and part of a finding something to show.

It is its own client. Each request raises, leaks, blocks the event loop and kills a helper, and
two threads are deadlocked.
"""

import asyncio
import contextvars
import subprocess
import sys
import threading
import time

import httpx
from fastapi import FastAPI
from opentelemetry.sdk.trace import TracerProvider

from harness import burn, pause, report

TENANT = contextvars.ContextVar("tenant")
HELPER = "import time; time.sleep(0.05); print(flush=True); time.sleep(60)"
AUDIT = []
app = FastAPI()
tracer = TracerProvider().get_tracer("shop")


class Entry:
    def __init__(self):
        self.body = bytearray(b"x" * 20000)


@app.get("/orders/{number}")
async def order(number: int):
    TENANT.set("acme")
    with tracer.start_as_current_span("order"):
        try:
            {}[number]
        except KeyError:
            AUDIT.append(Entry())
        burn(0.02)
        with subprocess.Popen([sys.executable, "-S", "-c", HELPER], stdout=subprocess.PIPE) as it:
            it.stdout.readline()
            time.sleep(0.12)
            it.kill()
        await asyncio.sleep(0.2)


def transfer(source, target, both_hold_one):
    with source:
        both_hold_one.wait()
        with target:
            pass


async def browse():
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        await client.get("http://shop/orders/1")
        report()
        while True:
            await client.get("http://shop/orders/7")


checking, savings, barrier = threading.Lock(), threading.Lock(), threading.Barrier(2)
for locks in (checking, savings), (savings, checking):
    threading.Thread(target=transfer, args=(*locks, barrier), daemon=True).start()
pause()
asyncio.run(browse())
