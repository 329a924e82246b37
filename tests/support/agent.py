"""Runs the agent in a lab's namespaces, and talks to it there."""

import contextlib
import ctypes
import http.client
import os
import re
import signal
import socket
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.paths import PROGRAM
from support.processes import TIMEOUT_S, Child, wait_until

CLONE_NEWNET = 0x40000000


@contextlib.contextmanager
def network_of(namespace):
    """Sockets that this thread makes meanwhile belong to the namespace, and stay there."""
    def enter(file):
        if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), "setns")

    with open("/proc/thread-self/ns/net") as ours, \
            open(f"/proc/{namespace.init_pid}/ns/net") as theirs:
        enter(theirs)
        try:
            yield
        finally:
            enter(ours)


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class Agent(Child):
    """`agent ARGS` in the background of an isolated lab. `wrapper` is a command that execs it."""

    def __init__(self, lab, *args, wrapper=(), env=None, wait=True):
        assert lab.namespace, "call isolate() first"
        self.log_path = Path(tempfile.mkdtemp(prefix="agent-", dir=lab.folder)) / "stderr"
        with open(self.log_path, "wb") as stderr:
            super().__init__([*wrapper, PROGRAM, "agent", *args], env=env, stderr=stderr,
                             namespace=lab.namespace)
        lab.enter_context(self)
        if wait:
            self.wait_for_log("pyspybpf: sampling")

    @property
    def stderr(self):
        return self.log_path.read_text(errors="replace")

    def wait_for_log(self, text):
        def logged():
            ended = self.popen.poll() is not None
            found = text in self.stderr
            assert found or not ended, self.stderr
            return found

        wait_until(logged, repr(text))

    def stop(self, number=signal.SIGTERM, status=0):
        self.signal(number)
        assert self.wait() == status, self.stderr
        return self.stderr

    @property
    def port(self):
        return int(re.search(r"listening on http://\S+:(\d+)/", self.stderr)[1])

    def connect(self, host="127.0.0.1", source=None):
        with network_of(self.namespace):
            return socket.create_connection((host, self.port), TIMEOUT_S, source and (source, 0))

    def send(self, path, headers=None, method="GET", body=None, **where):
        """Sends a request, and returns a function that waits for the reply."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.sock = self.connect(**where)
        connection.request(method, path, body, headers or {})

        def reply():
            with contextlib.closing(connection):
                response = connection.getresponse()
                return Reply(response.status, response.headers, response.read())

        return reply

    def get(self, path, headers=None, **options):
        return self.send(path, headers, **options)()

    def metrics(self):
        """By name and labels as they are written, without the `pyspybpf_`."""
        rows = re.findall(r"^pyspybpf_(.*) (\S+)$", self.get("/metrics").body.decode(), re.M)
        return {name: float(value) for name, value in rows}


def windows(folder, mode="cpu"):
    """The files of a history, oldest first."""
    names = os.listdir(folder) if folder.exists() else []
    found = (re.fullmatch(rf".*ms_(\d+)\.{mode}\.pb\.gz", name) for name in names)
    return [folder / name for _, name in sorted((int(match[1]), match[0]) for match in found
                                                if match)]
