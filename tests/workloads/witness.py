"""Works and waits until it is resumed again, and reports whatever disturbed it."""

import ctypes
import select
import signal
import zlib

from harness import pause

disturbances = []
for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
    signal.signal(number, lambda number, _: disturbances.append(number))

# Unlike Python's own, this call fails if the process was stopped or traced meanwhile.
epoll_wait = ctypes.CDLL(None).epoll_wait
poller, event = select.epoll(), ctypes.create_string_buffer(16)
poller.register(0, select.EPOLLIN)
data = bytes(range(256)) * 4096
checksum, rounds = zlib.crc32(data), 0
pause()
while (ready := epoll_wait(poller.fileno(), event, 1, 2)) != 1:
    rounds += 1
    if ready < 0 or zlib.crc32(data) != checksum:
        disturbances.append("interrupted" if ready < 0 else "changed")
pause(rounds=rounds, disturbances=disturbances)
