"""Works in and around cgroups, once at each turn: wanderer.py SCENARIO [CGROUP_FOLDER]."""

import ctypes
import json
import os
import random
import select
import struct
import sys
import threading
import time

from harness import pause, work

SECONDS = 0.3
CLONE3 = 435
CLONE_INTO_CGROUP = 1 << 33
SIGCHLD = 17


def join(folder, members="cgroup.procs"):
    with open(os.path.join(folder, members), "w") as file:
        file.write("0")


def in_thread(function, *args):
    truths = []
    thread = threading.Thread(target=lambda: truths.append(function(*args)))
    thread.start()
    thread.join()
    return truths


def in_child(fork, function, *args):
    inbox, outbox = os.pipe()
    child = fork()
    if child == 0:
        os.write(outbox, json.dumps(function(*args)).encode())
        os._exit(0)
    os.close(outbox)
    with open(inbox) as answer:
        truth = json.load(answer)
    os.waitpid(child, 0)
    return [truth]


def join_and_work(folder, members="cgroup.procs"):
    join(folder, members)
    return work(SECONDS)


def stay():
    return [work(SECONDS)]


def work_until_told():
    truths = []
    while not select.select([0], [], [], 0)[0]:
        truths.append(work(SECONDS))
    os.read(0, 1)
    return truths


def move(folder):
    return [join_and_work(folder)]


def move_thread(folder):
    members = "tasks" if os.path.exists(os.path.join(folder, "tasks")) else "cgroup.threads"
    return in_thread(join_and_work, folder, members)


def move_child(folder):
    return in_child(os.fork, join_and_work, folder)


def clone_child(folder):
    """The child is born in the cgroup, and so is never moved."""
    arguments = struct.pack("11Q", CLONE_INTO_CGROUP, 0, 0, 0, SIGCHLD, 0, 0, 0, 0, 0,
                            os.open(folder, os.O_RDONLY))
    return in_child(lambda: ctypes.PyDLL(None).syscall(CLONE3, arguments, len(arguments)),
                    work_briefly, SECONDS)


def work_briefly(seconds):
    time.sleep(0.02)
    return work(seconds)


def short_runs():
    """Lengths up to a period at 199 Hz. Equal ones could fall in step with the timer."""
    chance = random.Random(1)
    return [chance.uniform(0, 0.005) for _ in range(180)]


def short_threads():
    return [truth for seconds in short_runs() for truth in in_thread(work_briefly, seconds)]


def short_children():
    return [truth for seconds in short_runs() for truth in in_child(os.fork, work_briefly, seconds)]


def sip_each_cpu():
    """Uses 5 ms of each CPU."""
    truths = []
    for cpu in sorted(os.sched_getaffinity(os.getppid())):
        os.sched_setaffinity(0, [cpu])
        truths.append(work(0.005))
    return truths


def main(scenario, *args):
    pause()
    while True:
        pause(truths=globals()[scenario](*args))


main(*sys.argv[1:])
