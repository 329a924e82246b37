"""Stalls show in the summary, the page, `top`, the history and the metrics."""

import json
import re

import pytest

from support.agent import Agent, windows
from support.browser import Browser
from support.paths import WORKLOADS
from support.processes import wait_until
from support.terminal import Terminal

pytestmark = pytest.mark.pythons("3.14")

LINE = 1 + (WORKLOADS / "blockers.py").read_text().split("\n").index("    time.sleep(LENGTH)")
ROW = rf"^ +2 +\d+ ms +\d+ ms +sleep \(blockers.py:{LINE}\) +sleeping$"


@pytest.mark.parametrize("flags", [["--mode", "wall"], ["--stall-over", "150ms", "--timeline"]])
def test_a_recording_has_them_by_line_and_over_time(lab, python, flags):
    child = lab.start(python, "blockers.py", "asyncio", "threads")
    text, page = lab.folder / "out.txt", lab.folder / "out.html"
    recorder = lab.recorder("-p", child.pid, *flags, "-o", text, "-o", page)
    child.turn()
    recorder.finish()
    assert re.search(ROW, text.read_text().split("\n")[3]), text.read_text()
    with Browser() as browser:
        browser.open(page)
        assert len(browser.texts("#stall-marks button")) == 2
        assert "2 stalls of an event loop" in browser.texts("#stall-caption")[0]
        browser.click("#stall-marks button:last-child")
        assert browser.element("#search", "value") == "sleep"
        box = browser.box("#stall-marks button:last-child")
        browser.hover(0, 0)
        browser.hover(box["x"] + 2, box["y"] + 2)
        assert f"sleep (blockers.py:{LINE})" in browser.texts("#tooltip")[0]
        assert not browser.problems


def test_other_formats_leave_them_to_the_log_and_cpu_mode_has_none(lab, python):
    for mode, is_logged in ("wall", True), ("cpu", False):
        recording, _ = lab.profile(python, "blockers.py", "asyncio", "at_once",
                                   flags=["--mode", mode])
        assert ("line that blocked an event loop" in recording.stderr) == is_logged


def test_top_counts_and_lists_them(lab, python):
    # The second process lives on, since top refuses a reset once its targets have ended.
    child, waiting = (lab.start(python, "blockers.py", "asyncio", "threads") for _ in range(2))
    terminal = Terminal(lab).launch("top", "-p", child.pid, "-p", waiting.pid)
    terminal.expect("overhead")
    child.turn()
    terminal.expect(r"b: 2 stalls of an event loop, up to \d+ ms")
    terminal.press("b")
    terminal.expect(ROW)
    terminal.press("x", "r", "b")
    terminal.expect("No step has kept an event loop")


def test_the_agent_records_them_with_wall_mode(host, python):
    history = host.folder / "history"
    child = host.start(python, "blockers.py", "asyncio", "threads")
    agent = Agent(host, "--mode", "cpu,wall", "--listen", "127.0.0.1:0", "--data-dir", history,
                  "--interval", "500ms")
    child.turn()
    wait_until(lambda: len(list(history.glob("*.stall.json"))) == 2 and windows(history), "both")
    metrics = agent.metrics()
    served = [json.loads(line) for line in agent.get("/events?kind=stall").body.splitlines()]
    assert metrics['events_total{kind="stall",cause="sleep"}'] == len(served) == 2
    assert metrics["stall_seconds_total"] == pytest.approx(
        sum(event["duration_ns"] for event in served) / 1e9)
    assert agent.get("/").body.count(b'"sleeping"') == 2
    assert agent.stop().count("blocked its event loop for") == 2
    assert host.run("events", history, "--kind", "death").stdout == ""
    assert host.run("events", history, "--since", "1h").stdout.count(
        f"ms, sleeping, in sleep (blockers.py:{LINE})") == 2
    for flags, is_listed in [([], True), (["--focus", "timed"], True), (["--focus", "spin"], False),
                             (["--where", "service=other"], False), (["--until", "1h"], False)]:
        assert bool(re.search(ROW, host.run("report", history, *flags).stdout, re.M)) == is_listed


def test_faster_ticks_for_stalls_leave_the_rate_of_samples(lab, python):
    child = lab.start(python, "hot_loop.py")
    recorder = lab.recorder("-p", child.pid, "--stall-over", "10ms", rate_hz=397)
    seconds = child.turn()["seconds"]
    recording = recorder.stop()
    assert recording.seconds(recording.stacks) == pytest.approx(seconds, rel=0.1)


@pytest.mark.parametrize("args, words", [
    (["events", "-p", "1", "--stall-over", "1ms"], "from 10ms to 1h"),
    (["events", "-p", "1", "--stall-over", "1s", "--kind", "death"], "--kind leaves out stall"),
    (["events", ".", "--stall-over", "1s"], "applies to running processes"),
    (["agent", "-p", "1", "--stall-over", "1s", "--events", "none"], "--events leaves out stall")])
def test_a_stall_length_that_cannot_apply_is_refused(lab, args, words):
    result = lab.run(*args)
    assert result.returncode == 2 and words in result.stderr
