"""Two processes pass a byte to and fro: ping_pong.py CPU CPU.

At each turn it plays for a while, and reports the time of a round trip by the clock and on the CPU.
"""

import os
import sys
import time

from harness import pause

ROUND_TRIPS = 20000


def echo(inbox, outbox):
    while os.read(inbox, 1):
        os.write(outbox, b"x")
    os._exit(0)


def play(inbox, outbox):
    for _ in range(ROUND_TRIPS):
        os.write(outbox, b"x")
        os.read(inbox, 1)


def main(first_cpu, second_cpu):
    there, back = os.pipe(), os.pipe()
    partner = os.fork()
    os.sched_setaffinity(0, [first_cpu if partner else second_cpu])
    if not partner:
        os.close(there[1])
        echo(there[0], back[1])

    def read_clocks():
        return time.monotonic(), time.process_time() + time.clock_gettime(~partner << 3 | 2)

    pause()
    while True:
        before = read_clocks()
        play(back[0], there[1])
        wall, cpu = ((new - old) / ROUND_TRIPS for new, old in zip(read_clocks(), before))
        pause(wall=wall, cpu=cpu)


main(*map(int, sys.argv[1:]))
