"""Process and thread ids that the kernel hands out again. Bringing that about takes a sysctl."""

import pytest

from checks import RATE_HZ, SECONDS
from support.needs import need_python
from support.paths import WORKLOADS
from support.truth import matching


def assert_apart(recording, truths):
    working = recording.stacks.through("work")
    found = [matching(working, truth).total() for truth in truths]
    assert min(found) >= 0.2 * SECONDS * RATE_HZ, recording.stacks
    assert sum(found) >= 0.95 * working.total(), recording.stacks


@pytest.mark.pythons("debian")
def test_a_reused_pid(lab, python):
    script = f"""
        run() {{ echo 4999 >/proc/sys/kernel/ns_last_pid; "$1" "$0" "$2" +{SECONDS}; }}
        run "$1" first; run "$2" second; run "$1" third; exit"""
    recorder = lab.recorder("--", "sh", "-c", script, WORKLOADS / "job.py", python,
                            need_python("3.10"), rate_hz=RATE_HZ)
    truths = [recorder.receive() for _ in range(3)]
    assert truths[0]["pid"] == truths[1]["pid"] or truths[1]["pid"] == truths[2]["pid"]
    assert_apart(recorder.finish(), truths)


@pytest.mark.pythons("debian")
def test_a_reused_thread_id(lab, python):
    child = lab.start(python, "lives.py", "reuse_thread_id", SECONDS)
    recording, report = lab.record(child, rate_hz=RATE_HZ)
    first, second = report["truths"]
    assert first["tid"] == second["tid"]
    assert_apart(recording, report["truths"])
