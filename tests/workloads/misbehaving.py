"""Damages its own interpreter, or floods the profiler: misbehaving.py HOW [COUNT].

It is paused before the damage, and again after each spell of work with it.
"""

import ctypes
import gc
import os
import random
import sys
import threading
import time

from harness import burn, pause

HEADER_BYTES = object.__basicsize__


def word(address):
    return ctypes.c_int64.from_address(address)


def redirect(start, old, new):
    """Changes the first word after `start` that holds `old`."""
    next(word(at) for at in range(start, start + 128, 8) if word(at).value == old).value = new


def toil():
    while True:
        burn(0.2)
        pause()


def frame_address(frame):
    return word(id(frame) + HEADER_BYTES + 8).value if sys.version_info >= (3, 11) else id(frame)


def cyclic_frames():
    """The damaged frame is called from Python, so that no other way leads to its caller."""
    def damaged():
        own, caller = frame_address(sys._getframe()), frame_address(sys._getframe(1))
        redirect(own, caller, own)
        toil()

    damaged()


def cyclic_threads():
    """The newest thread heads the list, and now leads to itself instead of to the one at work."""
    get_state = ctypes.PYFUNCTYPE(ctypes.c_int64)(("PyThreadState_Get", ctypes.pythonapi))
    main, done = get_state(), threading.Event()

    def newest():
        redirect(get_state(), main, get_state())
        done.set()
        threading.Event().wait()

    threading.Thread(target=newest).start()
    done.wait()
    toil()


def absurd_lengths():
    scope = {"toil": toil}
    source = "def victim(*values):\n    damage()\n    toil()"
    exec(compile(source, "/srv/victim.py", "exec"), scope)
    code = scope["victim"].__code__
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    values = ["a" * 300, b"b" * 300, [1, 2], (3, 4.0), {"c": 5}, 7 ** 80]

    def damage():
        for number, each in enumerate([code.co_name, code.co_filename, table, *values]):
            word(id(each) + HEADER_BYTES).value = [2 ** 62, -5, 2 ** 31][number % 3]

    scope["damage"] = damage
    scope["victim"](*values)


def false_offsets():
    """From 3.13 the runtime starts with a table for debuggers, which CPython itself never reads."""
    start = ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))
    chance = random.Random(1)
    for at in range(start + 24, start + 560, 8):
        word(at).value = chance.choice([0, 8, 4096, 2 ** 31, 2 ** 62, -8])
    toil()


def storm():
    """Forks that end at once, that fork on, and that exec Python or something else."""
    commands = [["/bin/true"], [sys.executable, "-ISc", ""], None, None]
    while True:
        for number in range(400):
            if os.fork() == 0:
                if commands[number % 4]:
                    os.execv(commands[number % 4][0], commands[number % 4])
                os.fork()
                os._exit(0)
            os.wait()
        pause()


def flood(count):
    """Each call writes a byte from code of its own, under a long name.

    The first half overruns the profiler. The second lets it keep up, and so fills the profile.
    """
    def write(file):
        os.write(file, b".")

    file = os.open(os.devnull, os.O_WRONLY)
    for number in range(int(count)):
        name = str(number).ljust(400, "x")
        write.__code__ = write.__code__.replace(co_name=name, co_qualname=name)
        write(file)
        if number > int(count) // 2 and number % 250 == 0:
            time.sleep(0.005)
    pause()


gc.disable()
pause()
globals()[sys.argv[1]](*sys.argv[2:])
