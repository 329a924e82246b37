"""A short job: job.py NAME SECONDS works in a function NAME, reports and exits.

SECONDS is the CPU time of the whole process, so start-up is part of it. Written as +SECONDS, it is
that of the work alone.
"""

import sys

from harness import report, thread_time, work


def main(name, seconds):
    scope = {"work": work}
    exec(compile("def %s(left): return work(left)" % name, "<%s>" % name, "exec"), scope)
    truth = scope[name](float(seconds) - (0 if seconds.startswith("+") else thread_time()))
    report(process_seconds=thread_time(), **truth)


main(*sys.argv[1:])
