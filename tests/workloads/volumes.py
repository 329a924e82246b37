"""Moves and takes known numbers of bytes, and reports them by function: volumes.py SCENE FOLDER."""

import mmap
import os
import socket
import sys
import threading

from harness import pause

MIB = 1 << 20
MAP_HUGETLB, MAP_POPULATE = 0x40000, 0x8000
PRIVATE = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
kept = []


def upload(connection):
    for _ in range(3000):
        connection.sendall(b"x" * 1000)
    connection.sendmsg([b"y" * 500, b"z" * 500])


def serve_file(connection, path):
    with open(path, "rb") as file:
        offset = 0
        while offset < 5 * MIB:
            offset += os.sendfile(connection.fileno(), file.fileno(), offset, 5 * MIB)


def download(connection):
    while connection.recv(100, socket.MSG_PEEK):
        connection.recv(65536)


def save(path):
    with open(path, "wb") as file:
        file.write(b"x" * 4 * MIB)
        file.flush()
        os.writev(file.fileno(), [b"y" * (MIB - 1), b"z"])


def load(path):
    with open(path, "rb") as file:
        while file.read(3000):
            pass


def chat():
    ours, theirs = os.pipe()
    for _ in range(100):
        os.write(theirs, b"x" * 70)
        os.read(ours, 4096)


def transfers(path):
    ours, theirs = socket.socketpair()
    reader = threading.Thread(target=download, args=[theirs])
    pause()
    reader.start()
    save(path), load(path), upload(ours), serve_file(ours, path), chat()
    ours.close()
    reader.join()
    pause(moved=[["save", "[file written]", 5 * MIB], ["load", "[file read]", 5 * MIB],
                 ["upload", "[network sent]", 3001000], ["serve_file", "[file read]", 5 * MIB],
                 ["serve_file", "[network sent]", 5 * MIB],
                 ["download", "[network received]", 3001000 + 5 * MIB],
                 ["chat", "[other read]", 7000], ["chat", "[other written]", 7000]])


def touch(area):
    for at in range(0, len(area), 4096):
        area[at] = 1
    return area


def objects():
    kept.append([str(number) * 8 for number in range(300000)])


def small_pages():
    kept.append(touch(mmap.mmap(-1, 24 * MIB, PRIVATE)))


def huge_pages():
    area = mmap.mmap(-1, 64 * MIB, PRIVATE)
    area.madvise(mmap.MADV_HUGEPAGE)
    kept.append(touch(area))


def reserved_pages():
    kept.append(touch(mmap.mmap(-1, 32 * MIB, PRIVATE | MAP_HUGETLB)))


def populated():
    kept.append(mmap.mmap(-1, 16 * MIB, PRIVATE | MAP_POPULATE))


def shared():
    kept.append(touch(mmap.mmap(-1, 16 * MIB)))


def untouched():
    kept.append(mmap.mmap(-1, 64 * MIB, PRIVATE))
    kept.append(sum(kept[-1][at] for at in range(0, 64 * MIB, 4096)))


def again():
    for _ in range(3):
        touch(mmap.mmap(-1, 8 * MIB, PRIVATE)).close()


def status(path, *keys):
    with open(path) as file:
        return sum(int(line.split()[1]) for line in file if line.startswith(keys)) * 1024


def resident():
    return status("/proc/self/smaps_rollup", "Rss:", "Private_Hugetlb:")


def grow(functions):
    pause()
    grown = {}
    for function in functions:
        before = resident()
        function()
        grown[function.__name__] = resident() - before
    if again in functions:
        grown["again"] = 24 * MIB
    pause(grown=grown, huge=status("/proc/self/smaps_rollup", "AnonHugePages:"))


def growth(_):
    grow([objects, small_pages, huge_pages, populated, shared, untouched, again])


def reserved(_):
    grow([small_pages, huge_pages, reserved_pages])


globals()[sys.argv[1]](os.path.join(sys.argv[2], "file"))
