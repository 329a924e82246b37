"""Works in calls hot enough for the JIT, and reports whether it compiled them. Needs 3.13."""

import _opcode

from harness import pause, work


def add(a, b):
    return a + b


def hot():
    total = 0
    for number in range(20000):
        total = add(total, number)
    return total


def has_machine_code(code):
    for offset in range(0, len(code.co_code), 2):
        try:
            return bool(_opcode.get_executor(code, offset).get_jit_code())
        except ValueError:
            pass
    return False


def main():
    pause()
    truth = work(0.3, hot)
    pause(compiled=has_machine_code(hot.__code__), **truth)


main()
