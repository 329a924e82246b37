"""--timeline on real interpreters: the times are the target's own, and overflow is told."""

import json
import os
import time

import pytest

from support import otlp, timelines
from support.paths import WORKLOADS
from support.profiler import RATE_HZ

pytestmark = pytest.mark.pythons("debian")
PERIOD_NS = 10**9 // RATE_HZ
RING_TICKS = 1 << 20


def within(spans, function):
    return [span for span in spans if function in span.stack]


def test_each_format_has_the_targets_own_times(lab, python):
    paths = {name: lab.folder / f"out.{name}" for name in
             ["speedscope.json", "trace.json", "sentry.json", "otlp.pb"]}
    child = lab.start(python, "bursts.py")
    recording, truth = lab.record(child, *[it for path in paths.values() for it in ["-o", path]])
    data = {name: path.read_bytes() for name, path in paths.items()}
    samples = recording.stats["samples"]
    assert recording.stats["timeline_dropped"] == 0

    ticks = otlp.Reader().read(data["otlp.pb"])
    assert sum(len(it.times) for it in ticks) == samples
    assert {it.resource["process.pid"] for it in ticks} == {child.pid}

    steps, = timelines.speedscope(data["speedscope.json"]).values()
    assert timelines.totals(steps).total() == samples * PERIOD_NS
    pause_ns = within(steps, "after")[0].start - within(steps, "before")[-1].end
    assert pause_ns >= 0.35e9

    chunk = timelines.sentry(data["sentry.json"].splitlines())[str(child.pid)]
    start_ns = int(json.loads(data["trace.json"])["otherData"]["start_unix_ns"])
    trace = [timelines.Span(start + start_ns, end + start_ns, stack) for start, end, stack
             in timelines.chrometrace(data["trace.json"])[child.pid, child.pid]]
    for spans in [chunk, trace]:
        for function, first, last in [("before", "start", "asleep"), ("after", "awake", "end")]:
            found = within(spans, function)
            assert truth[first] - 0.002 <= found[0].start / 1e9
            assert found[-1].end / 1e9 <= truth[last] + 0.002
            assert timelines.totals(found).total() / 1e9 == pytest.approx(0.15, rel=0.25)

    frames = json.loads(data["sentry.json"])["profile"]["frames"]
    assert {"function": "before", "module": "__main__", "abs_path": str(WORKLOADS / "bursts.py"),
            "filename": "bursts.py", "lineno": 9, "in_app": True} in frames


def test_times_are_kept_on_request_and_survive_pprof(lab, python):
    child = lab.start(python, "spin.py", 0.05)
    direct, later = lab.folder / "direct.trace.json", lab.folder / "later.trace.json"

    recording, _ = lab.record(child)
    refused = lab.run("report", recording.pprof_path, "-o", later)
    assert refused.returncode == 1 and "--timeline" in refused.stderr

    recording, _ = lab.record(child, "--timeline")
    assert lab.run("report", recording.pprof_path, "-o", later).returncode == 0
    assert within(timelines.chrometrace(later.read_bytes())[child.pid, child.pid], "inner")

    recording, _ = lab.record(child, "-o", direct)
    assert lab.run("report", recording.pprof_path, "-o", later).returncode == 0
    assert later.read_bytes() == direct.read_bytes()


def test_sentry_tells_the_application_from_the_standard_library(lab, python):
    path = lab.folder / "out.sentry.json"
    lab.profile(python, "threads.py", "python", flags=["-o", path])
    profile = json.loads(path.read_bytes())["profile"]
    assert len(timelines.sentry([path.read_bytes()])) == 3
    assert {it["name"] for it in profile["thread_metadata"].values()} == {
        "MainThread", "early-bird", "late comer"}
    assert {(it["module"], it["in_app"]) for it in profile["frames"] if "module" in it} >= {
        ("threading", False), ("__main__", True)}
    assert not any(it["in_app"] for it in profile["frames"] if it.get("module") == "threading")


@pytest.mark.slow
def test_overflow_is_told_and_no_count_is_lost(lab, python):
    rate_hz, path = 10000, lab.folder / "out.speedscope.json"
    cpus = min(len(os.sched_getaffinity(0)), 8)
    children = [lab.start(python, "spin.py", 1.2 * RING_TICKS / rate_hz / cpus / 20)
                for _ in range(cpus)]
    recorder = lab.recorder("-p", ",".join(str(it.pid) for it in children), "-o", path,
                            "-o", lab.folder / "out.sentry.json", rate_hz=rate_hz)
    for _ in range(20):
        for child in children:
            child.resume()
        for child in children:
            child.receive()
    end = time.time()
    recording = recorder.stop()
    samples, dropped = recording.stats["samples"], recording.stats["timeline_dropped"]
    assert dropped == samples - RING_TICKS > 0
    assert f"the timeline lacks {dropped} of the samples" in recording.stderr
    threads = timelines.speedscope(path.read_bytes()).values()
    assert sum(timelines.totals(it).total() for it in threads) == samples * 10**9 // rate_hz
    threads = timelines.sentry((lab.folder / "out.sentry.json").read_bytes().splitlines()).values()
    assert max(spans[-1].end for spans in threads) / 1e9 > end - 2, "the latest times are kept"
