"""Makes ever new processes, threads and code, with rests between: churn.py PYTHON..."""

import itertools
import os
import subprocess
import sys
import threading
import time
import warnings

from harness import burn, pause


def new_code(number):
    names = ["turn%d_%d_%s" % (number, depth, "x" * 100) for depth in range(30)]
    scope = {"burn": burn}
    source = "def %s(): burn(0.004)\n" % names[0]
    source += "".join("def %s(): %s()\n" % pair for pair in zip(names[1:], names))
    exec(compile(source, "/srv/turn%d.py" % number, "exec"), scope)
    scope[names[-1]]()


def main(pythons):
    warnings.simplefilter("ignore")  # of forks while a thread is ending
    pause()
    for number in itertools.count():
        thread = threading.Thread(target=new_code, args=[number], name="worker-%d" % number)
        thread.start()
        thread.join()
        if number % 4 == 0:
            if os.fork() == 0:
                new_code(-number % 2 ** 30)
                os._exit(0)
            os.wait()
        if number % 16 == 0:
            python = pythons[number // 16 % len(pythons)]
            subprocess.run([python, "-Sc", "for _ in range(200000): pass"], check=True)
        time.sleep(0.05)


main(sys.argv[1:])
