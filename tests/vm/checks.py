"""What the guest tests ask of a run: the right stack, or a refusal that names its cause."""

import re
import subprocess
from typing import NamedTuple

from support.folded import Stacks, is_whole
from support.paths import PROGRAM
from support.processes import TIMEOUT_S, wait_until
from support.truth import matching

# An emulated CPU would do little but take samples at the other tests' rate.
RATE_HZ = 99
# An emulated CPU also misses ticks whenever the host runs something else, and still counts that
# time as used. So these tests ask for right stacks, and leave their number to tests/e2e.
LEAST_SAMPLES = 10
SECONDS = 1


class Result(NamedTuple):
    status: int
    output: str


def assert_right(stacks, truth):
    working, found = stacks.through("work"), matching(stacks, truth)
    assert found.total() >= LEAST_SAMPLES, f"too few samples at {truth['stack'][-4:]}: {stacks!r}"
    assert found == working.where(is_whole), "there are stacks that never existed"


def assert_says(text, *patterns):
    for pattern in patterns:
        assert re.search(pattern, text, re.IGNORECASE), f"no {pattern!r} in:\n{text}"


class Target:
    """A Python process to try the program on. `program` is the command that stands for it."""

    def __init__(self, lab):
        self.lab = lab
        self.child = lab.start("/usr/bin/python3", "spin.py", SECONDS)

    def work(self):
        self.child.resume()
        return self.child.receive()

    def _run(self, *argv, env=None):
        child = self.lab.spawn(*argv, env=env, stderr=subprocess.STDOUT)
        output = child.popen.communicate(timeout=TIMEOUT_S)[0].decode()
        return Result(child.wait(), output)

    def assert_recorded(self, *flags, program=(PROGRAM,), env=None):
        """Returns what the program wrote to standard error."""
        log = self.lab.folder / "stderr"
        with open(log, "wb") as stderr:
            recorder = self.lab.spawn(*program, "record", "-p", self.child.pid, "-r", RATE_HZ,
                                      "-f", "collapsed", "-o", "-", *flags, env=env, stderr=stderr)
        wait_until(lambda: recorder.popen.poll() is not None
                   or re.search(r"^(pyspybpf: )?sampling", log.read_text(), re.I | re.M),
                   "sampling to start")
        assert recorder.popen.poll() is None, log.read_text()
        truth = self.work()
        recorder.popen.terminate()
        output = recorder.popen.communicate(timeout=TIMEOUT_S)[0].decode()
        assert recorder.wait() == 0, log.read_text()
        assert_right(Stacks.parse(output), truth)
        return log.read_text()

    def assert_refused(self, *patterns, program=(PROGRAM,), env=None):
        """Both `record` and `doctor` fail, and say what the patterns ask for."""
        record = self._run(*program, "record", "-p", self.child.pid, "-d", 1, env=env)
        assert record.status == 1, record.output
        assert_says(record.output, *patterns)
        assert record.output.count("pyspybpf:") == 1, "an error is one message"
        assert "libbpf:" not in record.output

        doctor = self._run(*program, "doctor", env=env)
        assert doctor.status == 1, doctor.output
        assert_says(doctor.output, *patterns)
