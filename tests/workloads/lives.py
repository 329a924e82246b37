"""Processes and threads that come, change and go: lives.py SCENARIO [ARG...].

Each scenario returns the truths of the work that it did, wherever it did it.
"""

import json
import os
import subprocess
import sys
import threading

from harness import pause, stack, work

SECONDS = 0.06


def in_fork(function):
    """Calls `function` in a child, and returns its result."""
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        os.write(writer, json.dumps(function()).encode("ascii"))
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        result = json.load(pipe)
    os.waitpid(pid, 0)
    return result


def in_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def fresh(name, seconds=SECONDS):
    """New code. Made after a fork, it has the address and version of its sibling's."""
    scope = {"work": work}
    exec(compile("def %s(): return work(%r)" % (name, seconds), "<%s>" % name, "exec"), scope)
    return scope[name]


def fork():
    def child():
        return [work(SECONDS), in_fork(lambda: work(SECONDS))]

    return [work(SECONDS)] + in_fork(child) + [work(SECONDS)]


def fork_siblings():
    return [in_fork(lambda: fresh(name)()) for name in ["abel", "cain", "seth"]]


def fork_from_thread():
    def child():
        return [work(SECONDS), in_thread(lambda: work(SECONDS))]

    return in_thread(lambda: [work(SECONDS)] + in_fork(child))


def pool_task(seconds):
    return work(seconds)


def pool(method):
    import multiprocessing

    context = multiprocessing.get_context(method) if sys.version_info >= (3,) else multiprocessing
    workers = context.Pool(2)
    truths = workers.map(pool_task, [SECONDS] * 4, 1)
    workers.close()
    workers.join()
    return truths


def spawn(*argv):
    """Runs a command that ends in job.py."""
    return [work(SECONDS), json.loads(subprocess.check_output(argv).decode("ascii"))]


def become(*argv):
    pause(truths=[work(SECONDS)])
    os.execv(argv[0], argv)


def become_from_thread(*argv):
    in_thread(lambda: become(*argv))


def successive_threads():
    """The C library gives each the stack, and so the pthread_t, of the one before."""
    return [in_thread(fresh("thread_%d" % number)) for number in range(5)]


def brief_threads(count):
    for _ in range(int(count)):
        in_thread(os.getpid)
    return []


def reuse_thread_id(seconds):
    """Writes a sysctl, so it is for guests only. Needs 3.8."""
    def run(name):
        return dict(fresh(name, float(seconds))(), tid=threading.get_native_id())

    first = in_thread(lambda: run("first"))
    while os.path.exists("/proc/self/task/%d" % first["tid"]):
        pass
    with open("/proc/sys/kernel/ns_last_pid", "w") as file:
        file.write(str(first["tid"] - 1))
    return [first, in_thread(lambda: run("second"))]


def thread_made_in_c():
    import ctypes

    libc, truths = ctypes.CDLL(None), []

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
    def start_routine(_):
        truths.append(work(SECONDS))

    for _ in range(2):
        thread = ctypes.c_ulong()
        libc.pthread_create(ctypes.byref(thread), None, start_routine, None)
        libc.pthread_join(thread, None)
    return truths


def main_thread_exits():
    import ctypes

    def survivor():
        while open("/proc/self/stat").read().split()[2] != "Z":
            pass
        while True:
            pause(truths=[work(SECONDS)])

    threading.Thread(target=survivor).start()
    ctypes.CDLL(None).pthread_exit(None)


def many_threads(count):
    """The oldest, a middle one and the newest work. Each stands that far down the list."""
    def wait_then_work(gate, name):
        gate.acquire()
        truths.append(fresh(name)())

    truths, waiting = [], []
    threading.stack_size(1 << 18)
    for number in range(int(count)):
        gate = threading.Lock()
        gate.acquire()
        thread = threading.Thread(target=wait_then_work, args=[gate, "thread_%d" % number])
        thread.daemon = True
        thread.start()
        waiting.append((gate, thread))
    pause()
    for gate, thread in [waiting[0], waiting[len(waiting) // 2], waiting[-1]]:
        gate.release()
        thread.join()
    return truths + [work(SECONDS)]


def subinterpreter(visitor):
    """With a GIL of its own. The main thread makes it, and `visitor` says which one runs it."""
    interpreters = __import__("_interpreters" if sys.version_info >= (3, 13)
                              else "_xxsubinterpreters")
    reader, writer = os.pipe()
    script = ("import json, os, harness\ndef inside(): return harness.work(%r)\n"
              "os.write(%d, json.dumps(inside()).encode())" % (SECONDS, writer))
    interpreter = interpreters.create()

    def visit():
        """Each interpreter knows its own part of the thread's stack."""
        callers, _ = stack(), interpreters.run_string(interpreter, script)
        truth = json.loads(os.read(reader, 1 << 16))
        return dict(truth, stack=callers + truth["stack"])

    return [work(SECONDS), visit() if visitor == "main" else in_thread(visit), work(SECONDS)]


def main(scenario, *args):
    pause()
    pause(truths=globals()[scenario](*args))


if __name__ == "__main__":
    main(*sys.argv[1:])
