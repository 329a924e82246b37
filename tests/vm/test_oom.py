"""The OOM killer's victims, and those of an ordinary kill, on every kernel."""

import signal
import subprocess
from pathlib import Path

import pytest

from support.cgroups import Cgroups
from support.deaths import Watcher, assert_stacks, start_mortal

pytestmark = pytest.mark.pythons("3.14")


def test_an_out_of_memory_kill_is_told_from_another(lab, python):
    cgroups = lab.enter_context(Cgroups(Path("/sys/fs/cgroup")))
    for folder in cgroups.top.parent, cgroups.top:
        (folder / "cgroup.subtree_control").write_text("+memory")
    (cgroups.make("tight") / "memory.max").write_text("32M")
    glutton, _ = start_mortal(lab, python, "grow", 3)
    other, others_report = start_mortal(lab, python, "wait", 3)
    watcher = Watcher(lab, "-p", glutton.pid, "-p", other.pid)
    report = cgroups.move(glutton, "tight").turn()
    assert glutton.wait() == -signal.SIGKILL
    cgroups.move(other, "tight").signal(signal.SIGKILL)
    events = {event["pid"]: event for event in watcher.finish()}
    # Shown on failure: the kernel says here if it reaped the victim's memory, and when.
    print(subprocess.check_output(["dmesg"], text=True)[-2000:], watcher.log.read_text())
    oom, killed = events[glutton.pid], events[other.pid]
    assert (oom["signal"], oom["cause"], oom["sender"]) == ("SIGKILL", "oom", None)
    assert (killed["signal"], killed["cause"]) == ("SIGKILL", "killed")
    assert_stacks(oom, report)
    assert_stacks(killed, others_report)
