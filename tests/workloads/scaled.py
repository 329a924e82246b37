"""Keeps one core busy at any size: scaled.py PROCESSES THREADS FRAMES.

The threads of all processes take turns, by passing a byte through a pipe.
"""

import os
import sys
import threading

from harness import burn, pause, stack

PROCESSES, THREADS, FRAMES = map(int, sys.argv[1:])
take, give = os.pipe()


def serve(left):
    if left > 0:
        return serve(left - 1)
    while True:
        turn = os.read(take, 1)
        burn(0.002)
        os.write(give, turn)


def start_threads():
    for _ in range(THREADS):
        threading.Thread(target=lambda: serve(FRAMES - len(stack()) - 2), daemon=True).start()


sys.setrecursionlimit(FRAMES + 100)
threading.stack_size(256 << 10)
for _ in range(PROCESSES - 1):
    if os.fork() == 0:
        start_threads()
        threading.Event().wait()
start_threads()
pause()
os.write(give, b".")
pause()
