"""Spins until it is killed, 50 frames deep: steady.py SLEEPERS still|moving|asyncio.

The frames are of 50 different functions. As many other threads as SLEEPERS sleep at the same depth.
Under `still` only the leaf's line changes; under `moving` the 5 frames at the leaf end do too.
Under `asyncio` it is still, but the frames are coroutines that await each other in a task.
"""

import sys
import threading

from harness import pause, stack

DEPTH = 50
MOVING_FRAMES = 5


def chain(prefix, length, leaf):
    """A function that reaches `leaf` through `length` frames, its own included."""
    scope = {"%s0" % prefix: leaf}
    source = "".join("def %s%d(a=1, b=2):\n    c = a + b\n    return %s%d() or c\n"
                     % (prefix, number + 1, prefix, number) for number in range(length))
    exec(compile(source, "/srv/app/%s.py" % prefix, "exec"), scope)
    return scope["%s%d" % (prefix, length)]


def announce():
    import ctypes

    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
    frame, first_lines = sys._getframe(1), 0
    while frame:
        first_lines += frame.f_code.co_firstlineno
        frame = frame.f_back
    pause(depth=len(stack(1)), first_lines=first_lines,
          thread_state=ctypes.pythonapi.PyThreadState_Get())


def still():
    announce()
    count = 0
    while True:
        count = (count + 1) & 127


def brief():
    for _ in range(200):
        pass


def moving():
    branches = [chain("branch%s_" % name, MOVING_FRAMES - 1, brief) for name in "abcdefgh"]
    announce()
    while True:
        for branch in branches:
            branch()


def in_task():
    import asyncio

    scope = {"still": still}
    layers = DEPTH - len(stack()) - 8  # the event loop's frames, and the two at the leaf end
    source = "async def layer0():\n    still()\n" + "".join(
        "async def layer%d():\n    await layer%d()\n" % (n + 1, n) for n in range(layers))
    exec(compile(source, "/srv/app/layer.py", "exec"), scope)
    asyncio.run(scope["layer%d" % layers]())


def main(sleepers, kind):
    if kind == "asyncio":
        in_task()
    asleep = chain("wait", DEPTH - 5, threading.Event().wait)
    for _ in range(int(sleepers)):
        threading.Thread(target=asleep, daemon=True).start()
    beyond = MOVING_FRAMES if kind == "moving" else 0
    chain("layer", DEPTH - len(stack()) - 1 - beyond, globals()[kind])()


main(*sys.argv[1:])
