"""Fills a release's folder with files that its program stores, and its reports of them.

usage, as root: store_release.py tests/data/release-VERSION

Files that exist are kept. The recordings run under a neutral host name and path, so that they tell
nothing of this machine. docs/testing.md has the steps for a release.
"""

import ctypes
import shutil
import socket
import sys
from pathlib import Path
from string import Template

from support.lab import scratch_lab
from support.paths import WORKLOADS
from support.pythons import MATRIX
from support.releases import Release, start_ailing
from support.tracing import PORT, RequestTrace, request

CLONE_NEWUTS = 0x04000000
APPLICATION = "/srv/shop"


def start_workloads(lab):
    """Returns the showcase and an HTTP server, both running."""
    assert ctypes.CDLL(None).unshare(CLONE_NEWUTS) == 0, "run this as root"
    socket.sethostname("example")
    assert lab.isolate().spawn("mount", "-t", "tmpfs", "tmpfs", "/srv").wait() == 0
    shutil.copytree(WORKLOADS, f"/proc/{lab.namespace.init_pid}/root{APPLICATION}")
    children = [lab.start(MATRIX["debian"], f"{APPLICATION}/{script}", *args,
                          env={"PYTHONPATH": APPLICATION})
                for script, *args in [["showcase.py"], ["plain_server.py", "threads", PORT]]]
    for child in children:
        child.resume()
    return children


def store(lab, release):
    showcase, server = start_workloads(lab)
    ailing = start_ailing(lab, f"{APPLICATION}/ailing.py", PYTHONPATH=APPLICATION)
    for name, command in release.interface["stored"].items():
        if (release.stored / name).exists():
            continue
        if command == "request":
            trace = RequestTrace(lab, MATRIX["debian"], server)
            trace.send(request())
            trace.traced()
            shutil.copy(trace.tracer.folder / "out-1.pb.gz", release.stored / name)
        else:
            words = Template(command if "$NAME" in command else f"{command} $NAME").substitute(
                PID=showcase.pid, AILING=ailing.pid, NAME=name).split()
            result = lab.run(*words, cwd=release.stored)
            assert result.returncode == 0, result.stderr


def main(folder):
    release = Release(Path(folder).resolve())
    release.stored.mkdir(exist_ok=True)
    release.reports.mkdir(exist_ok=True)
    with scratch_lab() as lab:
        store(lab, release)
        for name in release.interface["reports"]:
            path = release.reports / f"{name}.txt"
            if not path.exists():
                path.write_text("\n".join(release.report(name, lab.folder)) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
