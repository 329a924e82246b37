"""Changes how the process looks from outside, and then runs spin.py: disguise.py HOW [PATH]."""

import ctypes
import mmap
import sys

import spin

PR_SET_NAME = 15


def retitle():
    """Overwrites the name and the command line, as setproctitle does."""
    with open("/proc/self/stat") as file:
        start, end = map(int, file.read().rpartition(")")[2].split()[45:47])
    ctypes.memset(start, 0, end - start)
    ctypes.memmove(start, b"db: writer", 10)
    ctypes.CDLL(None).prctl(PR_SET_NAME, b"db: writer", 0, 0, 0)


def load(path):
    """Loads another libpython and never initialises it."""
    return ctypes.CDLL(path, ctypes.RTLD_LOCAL)


def map_again(path):
    """Maps the interpreter's own file, whole and in part, as debuggers and unwinders do."""
    with open(path, "rb") as file:
        return [mmap.mmap(file.fileno(), size, mmap.MAP_PRIVATE, mmap.PROT_READ | protection)
                for size in [0, mmap.PAGESIZE]
                for protection in [0, mmap.PROT_EXEC, mmap.PROT_WRITE]]


kept = globals()[sys.argv[1]](*sys.argv[2:])
spin.main(0.1)
