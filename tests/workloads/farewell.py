"""Works while the interpreter shuts down: in an exit handler, then in a finalizer."""

import atexit

from harness import pause, report, work

SECONDS = 0.06


class Last(object):
    def __del__(self, report=report, work=work, seconds=SECONDS):
        report(**work(seconds))


def on_exit():
    report(**work(SECONDS))


last = Last()
atexit.register(on_exit)
pause()
