"""Spins for good in one known line, on a named thread: cashier.py [NAME FILE].

With arguments, the function that spins claims that name and that file.
"""

import sys
import threading

from harness import report


def add_up(count):
    return sum(range(count))  # 合計


def checkout():
    while True:
        add_up(100000)


if len(sys.argv) > 1:
    add_up.__code__ = add_up.__code__.replace(
        co_name=sys.argv[1], co_qualname=sys.argv[1], co_filename=sys.argv[2])
threading.Thread(target=checkout, name="till-1").start()
report()
