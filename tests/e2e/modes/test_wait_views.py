"""How waits show: in the summary, the timelines and `top`, and without the idle threads."""

import json
import re
import signal
from pathlib import Path

import pytest

from support.folded import Stacks, is_whole
from support.needs import need_program
from support.processes import wait_until
from support.terminal import Terminal
from support.waits import BLOCKED, KINDS

pytestmark = pytest.mark.pythons("3.14")


def asleep(stacks):
    return stacks.where(lambda stack: stack[-1].name in KINDS[2:])


def place(stack):
    """The innermost function of the workload's own."""
    own = [frame.name for frame in stack if frame.file in ("pools.py", "waits.py", "harness.py")]
    return own[-1] if own else None


@pytest.mark.pythons("3.14", rest="slow")
def test_idle_pools_are_hidden_and_waits_in_mid_work_are_not(lab, python):
    child = lab.start(python, "pools.py")
    hiding = lab.recorder("-p", child.pid, "-s", "-i", "--hide-idle")
    whole, _ = lab.record(child, "-s", "-i")
    hiding.signal(signal.SIGINT)
    assert hiding.wait() == 0
    reported = lab.run("report", whole.pprof_path, "--hide-idle", "-f", "collapsed", "-o", "-")
    assert len(asleep(whole.stacks)) > 12
    for stacks in Stacks.read(hiding.folder / "out.folded"), Stacks.parse(reported.stdout):
        left = asleep(stacks).where(is_whole)
        places = set(map(place, left)) - {"pause", "report"}
        assert places == {"in_sleep", "in_lock", "in_event", "in_queue", "rest"}, left


def test_the_summary_and_the_timelines_name_each_wait(lab, python):
    recording, _ = lab.profile(python, "waits.py", "blocked", 0.5, flags=("-i", "--timeline"))
    text = lab.run("report", recording.pprof_path).stdout
    threads, = re.findall(r"wall time [\d.]+ s, ([\d.]+) threads on average", text)
    assert float(threads) == pytest.approx(len(BLOCKED) + 1, rel=0.02)
    states, functions = text.split("\n\n")[1:3]
    assert re.search(r"^ +2\d\.\d% +[\d.]+s  \[network wait\]$", states, re.M), text
    assert re.search(r"^ +(14\.\d% +[\d.]+s) +\1  in_lock ", functions, re.M), text
    assert "wait]" not in functions and "cores" not in text

    trace = lab.run("report", recording.pprof_path, "-f", "chrometrace", "-o", "-").stdout
    events = json.loads(trace)
    events = events["traceEvents"] if isinstance(events, dict) else events
    begin, end = (event["ts"] for event in events if event["name"] == "[poll]")
    assert (end - begin) * 1000 == pytest.approx(recording.stats["duration_ns"], rel=0.02)


@pytest.mark.parametrize("mode, why", [("gil", "no thread was seen running with the GIL"),
                                       ("gil-blame", "no thread was seen waiting for the GIL")])
def test_no_samples_are_explained_by_mode(lab, python, mode, why):
    child = lab.start(python, "spin.py", 1)
    assert f"no samples: {why}" in lab.run("record", "-p", child.pid, "--mode", mode,
                                           "-d", "100ms").stderr


def test_top_goes_through_the_modes(lab, python):
    need_program("tmux")
    child = lab.start(python, "contention.py", "starve", 3600)
    child.resume()
    top = Terminal(lab, columns=100, rows=30).launch("top", "-p", child.pid, "--stats", "stats")
    top.expect(r"CORES +SHARE +GIL +GC ", r"100\.0% +\d+% +1  contention.* hog")
    top.press("m")
    top.expect("threads in wall time", r"GIL GIL WAIT +GC ", r"100\.0% +\d+% +[4-7]\d% +1  cont",
               r"STATE\n.* \[gil wait\]", r"FUNCTION\n.* serve contention")
    top.press("Tab", "Tab", "Enter")
    top.expect(r"› \[gil wait\]", r"CALLERS\n.* serve contention", without="HOT LINES")
    top.press("m")
    top.expect("cores with the GIL", r"FUNCTION\n.* hog contention")
    top.press("m")
    top.expect("threads kept waiting for the GIL", "BLAME", r"FUNCTION\n.* hog contention")
    top.press("q")
    top.expect(r"^\$$")
    assert json.loads((lab.folder / "stats").read_text())["mode"] == "gil-blame"


def test_top_hides_idle_threads(lab, python):
    need_program("tmux")
    child = lab.start(python, "pools.py")
    top = Terminal(lab, rows=50).launch("top", "-p", child.pid, "-i", "--hide-idle")
    top.expect("idle hidden", "in_lock", "APPLICATION")
    top.press("a")
    top.expect("idle hidden", "in_lock", without="selectors|APPLICATION")
    top.press("i")
    top.expect("in_lock", "selectors", without="idle hidden")


def start_idle_loop(lab, python):
    child = lab.spawn(python, "-c", "import asyncio; loop = asyncio.new_event_loop(); "
                      "loop.call_soon(lambda: print(flush=True)); loop.run_forever()")
    child.read_line()
    wait_until(lambda: "poll" in Path(f"/proc/{child.pid}/wchan").read_text(), "the loop to wait")
    return child


def test_hiding_every_thread_says_so(lab, python):
    record = ("record", "-p", start_idle_loop(lab, python).pid, "-i", "-d", "300ms", "-o")
    whole, page, delta = (lab.folder / name for name in ("whole.pb.gz", "page.html", "delta.pb.gz"))
    assert "leaves nothing" not in lab.run(*record, whole).stderr
    assert "--hide-idle leaves nothing" in lab.run(*record, page, "--hide-idle").stderr
    assert "Every thread was idle" in page.read_text()

    report = lab.run("report", whole, "--hide-idle")
    assert report.returncode == 0 and "--hide-idle leaves nothing" in report.stderr
    assert "Every thread was idle" in report.stdout
    for output in (), ("-o", delta):
        diff = lab.run("diff", whole, whole, "--hide-idle", *output)
        assert diff.returncode == 0 and diff.stderr.count(f"leaves nothing of {whole}") == 2


def test_top_says_when_every_thread_is_idle(lab, python):
    need_program("tmux")
    top = Terminal(lab).launch("top", "-p", start_idle_loop(lab, python).pid, "-i", "--hide-idle")
    top.expect("Every thread here is idle")
    top.press("i")
    top.expect("selectors", without="Every thread")


def test_top_shows_the_share_of_collections(lab, python):
    need_program("tmux")
    child = lab.start(python, "contention.py", "collect", 3600)
    child.resume()
    top = Terminal(lab, columns=100).launch("top", "-p", child.pid)
    top.expect(r"100\.0% +\d+% +[1-9]\d% +1  contention", without=r"\[gc\]")
