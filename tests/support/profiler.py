"""Runs the program under test and collects what it wrote."""

import contextlib
import json
import re
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.folded import Stacks
from support.paths import PROGRAM
from support.processes import TIMEOUT_S, Child, wait_until

# High, so that a short run has many samples; prime, so that it keeps step with no loop.
RATE_HZ = 1999


def run(*args, **options):
    """Runs the program to its end and returns a CompletedProcess. Options are those of Child."""
    with Child([PROGRAM, *args], **{"stderr": subprocess.PIPE, **options}) as child:
        out, err = child.popen.communicate(timeout=TIMEOUT_S)
    out, err = ((data or b"").decode(errors="surrogateescape") for data in (out, err))
    return subprocess.CompletedProcess(child.popen.args, child.popen.returncode, out, err)


@dataclass
class Recording:
    stacks: Stacks
    stats: dict
    stderr: str
    rate_hz: int
    pprof_path: Path

    def seconds(self, stacks):
        return stacks.total() / self.rate_hz


class Recorder(Child):
    """`record` or `trace` in the background. Under `-- COMMAND` the pipes lead to that."""

    def __init__(self, folder, *args, rate_hz=RATE_HZ, command="record", prefix=(), **options):
        self.folder = Path(tempfile.mkdtemp(prefix="record-", dir=folder))
        self.rate_hz = rate_hz
        outputs = ["-o", self.folder / "out.folded", "-o", self.folder / "out.pb.gz",
                   "--stats", self.folder / "stats.json"]
        with open(self.folder / "stderr", "wb") as stderr:
            rate = ["-r", rate_hz] if command == "record" else []
            super().__init__([*prefix, PROGRAM, command, *rate, *outputs, *args], stderr=stderr,
                             **options)

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text(errors="replace")

    @property
    def tracepoints(self):
        links = ""
        for path in Path(f"/proc/{self.host_pid}/fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):
                links += path.read_text()
        return set(re.findall(r"^tp_name:\s*(\S+)", links, re.M))

    def starts(self):
        """Waits until it samples or has ended, and says whether it got to sample."""
        def sampling():
            return bool(re.search("sampling|tracing", self.stderr.lower()))

        wait_until(lambda: self.popen.poll() is not None or sampling(), "sampling to start")
        return sampling()

    def wait_until_sampling(self):
        assert self.starts(), self.stderr
        return self

    def finish(self, status=0):
        """Waits for the recording to end by itself."""
        assert self.wait() == status, self.stderr
        stats = json.loads((self.folder / "stats.json").read_text())
        stacks = Stacks.read(self.folder / "out.folded")
        assert stacks.total() == stats["samples"], "a sample is missing from the profile"
        if stats["mode"] == "cpu" and not stats["losses"]["table_full"]:
            assert stats["ticks"] == stats["samples"] - stats["losses"]["not_attached"]
        return Recording(stacks, stats, self.stderr, self.rate_hz, self.folder / "out.pb.gz")

    def stop(self, number=signal.SIGINT):
        self.signal(number)
        return self.finish()
