"""`heap -d`: what grows in a process that goes on working."""

import signal
import subprocess

import pytest

from support import heaps
from support.frameworks import with_loops
from support.paths import PROGRAM, WORKLOADS
from support.processes import wait_until
from support.terminal import Terminal

DURATION = "2s"
# By the kind of leak in leaky.py: the first row's holder, and what else it must say.
LEAKS = {
    "list": ("__main__.AUDIT", "__main__.Entry"),
    "cache": ("__main__.quote", "_lru_cache_wrapper[]"),
    "closure": ("__main__.remember", "<locals>.seen"),
    "logging": ("logging.Logger.manager", "Keeper.records"),
    "tasks": ("[task watch]", "watch.<locals>.watched"),
    "numpy": ("__main__.FRAMES", "numpy.ndarray"),
}
OFTEN = {("list", "3.8"), ("logging", "3.12"), ("tasks", "3.14"), ("none", "3.12")}


def cases(leaks):
    return [pytest.param(leak, name, marks=[] if (leak, name) in OFTEN else [pytest.mark.slow])
            for leak in leaks for name in ("3.8", "debian", "3.12", "3.14")]


def watch(lab, name, leak):
    return heaps.take(lab, "-p", lab.start(with_loops(name), "leaky.py", leak).pid, "-d", DURATION)


@pytest.mark.parametrize("leak, name", cases(LEAKS))
def test_a_leak_is_the_first_row_beside_churn(lab, leak, name):
    census = watch(lab, name, leak)
    holder, row = heaps.holders(census.text)[0]
    assert holder == LEAKS[leak][0] and LEAKS[leak][1] in row, census.text
    assert max(census.sizes, key=census.sizes.get)[0] == holder


@pytest.mark.parametrize("leak, name", cases(["none"]))
def test_churn_alone_is_no_growth(lab, leak, name):
    census = watch(lab, name, leak)
    assert "No growth of Python objects beyond doubt" in census.text, census.text


@pytest.mark.slow
def test_a_small_list_keeps_its_items_though_its_table_moves(lab):
    pid = lab.start(with_loops("3.12"), "leaky.py", "moving").pid
    found = [heaps.by_type(heaps.take(lab, "-p", pid).counts, "__main__.MOVING")["__main__.Entry"]
             for _ in range(40)]
    assert found.count(20) >= 35, found  # it may move during its second reading too


@pytest.mark.slow
def test_a_native_leak_is_told_from_one_of_objects(lab):
    census = watch(lab, "3.12", "native")
    assert "Most of the growth is not in Python objects" in census.text, census.text
    assert census.part("native or unknown") > 4 * sum(census.sizes.values())


@pytest.mark.pythons("3.13")
def test_the_workers_of_a_service_merge(host, python):
    child = host.spawn(python, WORKLOADS / "leaky.py", "list", 2)
    pids = [child.receive()["pid"] for _ in range(2)]
    census = heaps.take(host, "--all", "-d", "2s")
    assert "of 2 processes" in census.text
    assert [holder for holder, _ in heaps.holders(census.text)].count("__main__.AUDIT") == 1
    entries = {stack: count for stack, count in census.counts.items()
               if stack[1:] == ("__main__.AUDIT", "list[]", "[type __main__.Entry]")}
    [(stack, total)] = entries.items()
    assert stack[0].startswith("[service ") and census.sizes[stack] > total
    each = [heaps.counts_in(host, census.pprof, "--where", f"pid={pid}")[stack] for pid in pids]
    assert min(each) > 0 and sum(each) == total


def start_and_grow(lab, python, duration):
    """Adds 52,000 entries to a resting process, after its second census."""
    child = lab.start(python, heaps.SPACIOUS, "steps")
    heap = lab.spawn(PROGRAM, "heap", "-v", "-p", child.pid, "-d", duration, stderr=subprocess.PIPE)
    wait_for_census(heap, 2)
    child.turn()
    return child, heap


def wait_for_census(heap, number):
    wait_until(lambda: f"census {number} of".encode() in heap.popen.stderr.readline(), "a census")


def finish(heap):
    out, err = heap.popen.communicate()
    assert heap.popen.returncode == 0, err
    return heaps.holders(out.decode()), err.decode()


@pytest.mark.pythons("3.10")
def test_a_signal_brings_the_end_forward_and_the_change_is_exact(lab, python):
    _, heap = start_and_grow(lab, python, "1h")
    heap.signal(signal.SIGINT)
    [(holder, row)], _ = finish(heap)
    assert holder == "__main__.ENTRIES" and "(+52,000 __main__.Entry)" in row


@pytest.mark.slow
@pytest.mark.pythons("3.10")
def test_a_process_that_is_killed_meanwhile_still_has_its_change(lab, python):
    child, heap = start_and_grow(lab, python, "18s")
    wait_for_census(heap, 4)
    child.signal(signal.SIGKILL)
    [(holder, _)], stderr = finish(heap)
    assert holder == "__main__.ENTRIES" and f"process {child.pid} has ended" in stderr


@pytest.mark.pythons("3.10")
def test_a_terminal_shows_progress_until_ctrl_c(lab, python):
    pid = lab.start(python, heaps.SPACIOUS, "steps").pid
    terminal = Terminal(lab, 100).launch("heap", "-p", pid, "-d", "1h")
    terminal.expect(r"\[-+\] 0:\d\d  \d{6} objects from 1 process")
    terminal.press("C-c")
    terminal.expect("No growth of Python objects beyond doubt", without="objects from")
