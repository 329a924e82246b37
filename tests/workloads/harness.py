"""What the workloads share. Like them, it runs on every Python from 2.7.

A workload talks to its test in lines of JSON, and waits for a line in return:

    pause()             # started; the test attaches
    ...
    pause(truth=...)    # done; the test stops recording
"""

import json
import os
import sys
import time

if hasattr(time, "clock_gettime"):
    from functools import partial

    thread_time = partial(time.clock_gettime, time.CLOCK_THREAD_CPUTIME_ID)
else:
    import resource

    def thread_time():
        usage = resource.getrusage(1)  # RUSAGE_THREAD, which 2.7 does not name
        return usage.ru_utime + usage.ru_stime


def report(**facts):
    os.write(1, (json.dumps(facts) + "\n").encode("ascii"))


def pause(**facts):
    report(**facts)
    if not os.read(0, 1):
        os._exit(0)


def burn(seconds, step=None):
    """Uses this much CPU time, however busy the machine is, and returns what it really took.

    The time goes to a Python loop, or to calls of `step`.
    """
    start = thread_time()
    while thread_time() - start < seconds:
        if step:
            step()
        else:
            for _ in range(2000):
                pass
    return thread_time() - start


def stack(skip=0):
    """The caller's stack as the interpreter tells it: [name, file, line] from root to leaf."""
    frame = sys._getframe(1 + skip)
    frames = []
    while frame is not None:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.append([name, code.co_filename, frame.f_lineno])
        frame = frame.f_back
    return frames[::-1]


def work(seconds, step=None):
    """Burns CPU time, and returns the truth about it for support/truth.py to look for."""
    truth = {"stack": stack(1), "qualified": sys.version_info >= (3, 11), "pid": os.getpid()}
    truth["seconds"] = burn(seconds, step)
    return truth
