"""Splits CPU time 70/20/10 among three functions, then among three lines of one frame."""

import sys

from harness import pause, stack, thread_time

ROUNDS = 4
ROUND_SECONDS = 0.1
LOOP = [None] * 20000


def next_line():
    return sys._getframe(1).f_lineno + 1


def seventy(end):
    line = next_line()
    while thread_time() < end: LOOP.count(0)  # noqa: E701
    return stack()[:-1], line


def twenty(end):
    line = next_line()
    while thread_time() < end: LOOP.count(0)  # noqa: E701
    return stack()[:-1], line


def ten(end):
    line = next_line()
    while thread_time() < end: LOOP.count(0)  # noqa: E701
    return stack()[:-1], line


def three_lines():
    """Only the instruction pointer moves here, so that a cached frame would give a stale line."""
    times, line = [thread_time()], next_line()
    while thread_time() < times[0] + 0.7 * ROUND_SECONDS: LOOP.count(0)  # noqa: E701
    times.append(thread_time())
    while thread_time() < times[1] + 0.2 * ROUND_SECONDS: LOOP.count(0)  # noqa: E701
    times.append(thread_time())
    while thread_time() < times[2] + 0.1 * ROUND_SECONDS: LOOP.count(0)  # noqa: E701
    times.append(thread_time())
    return [(line + 2 * i, times[i + 1] - times[i]) for i in range(3)]


def main():
    pause()
    functions, lines = {}, {}
    for _ in range(ROUNDS):
        for function, share in [(seventy, 0.7), (twenty, 0.2), (ten, 0.1)]:
            start = thread_time()
            callers, line = function(start + share * ROUND_SECONDS)
            truth = functions.setdefault(function.__name__, {"seconds": 0})
            truth.update(callers=callers, line=line)
            truth["seconds"] += thread_time() - start
        for line, seconds in three_lines():
            lines[line] = lines.get(line, 0) + seconds
    pause(functions=functions, lines=lines)


main()
