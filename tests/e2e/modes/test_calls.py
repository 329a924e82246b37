"""trace --call: the count is the program's own, or the trace says why it cannot be."""

import re
import signal
from pathlib import Path

import pytest

from support.folded import names
from support.needs import missing
from support.paths import PYTHONS, WORKLOADS
from support.processes import wait_until
from support.pythons import Python, since
from support.tracing import count_calls

pytestmark = pytest.mark.pythons("3.12")
KINDS = {"plain": 300, "looping": 300, "enclosing": 300, "enclosing.<locals>.nested": 300,
         "generator": 300, "failing": 300, "Cart.__init__": 300, "Cart.total": 300,
         "__main__:Order.total": 600, "size": 600, "__main__:coroutine": 300}


@pytest.mark.pythons("3.8", "debian", "3.13", "3.14t", "3.15", rest="slow")
def test_the_count_is_exact_across_threads_recursion_and_forks(lab, python):
    recording, truth = count_calls(lab, lab.start(python, "calls.py", "everywhere"), "charge")
    stacks = recording.stacks
    assert stacks.total() == stacks.ending_in("charge").total() == truth["calls"], stacks
    # A page cannot be read while another thread copies it after a fork, which cuts a stack short.
    cut = recording.stats["losses"]["unreadable"]
    assert recording.stats["samples_lost"] == cut <= 2
    assert 0 <= 6 * 150 - stacks.through("from_thread").total() <= cut
    assert 0 <= 3 * 20 - stacks.where(lambda s: names(s).count("charge") == 5).total() <= cut
    assert "warning" not in recording.stderr


@pytest.mark.pythons("3.14")
def test_a_watchpoint_that_a_fork_gets_twice_counts_once(lab, python):
    """The fork outlives threads before it is seen, which hides that it inherited its watchpoint."""
    child = lab.start(python, "calls.py", "unseen_forks")
    tracer = lab.recorder("-p", child.pid, "--call", "charge", "--max-overhead", 1000,
                          command="trace")
    with tracer.stopped():
        child.turn()
    truth = child.turn()
    assert tracer.stop().stacks.total() == truth["calls"]


@pytest.mark.often("3.14")
@pytest.mark.pythons("3.8", "3.14", rest="slow")
def test_each_kind_of_function_counts_once_a_call(lab, python):
    wanted = {name: count for name, count in KINDS.items()
              if "coroutine" not in name or python.version > (3,)}
    found = {name: count_calls(lab, lab.start(python, "calls.py", "kinds"), name)[0].stacks.total()
             for name in wanted}
    assert found == wanted


def test_a_name_that_fits_none_or_several_is_refused(lab, python):
    child = lab.start(python, "calls.py", "kinds")
    result = lab.run("trace", "-p", child.pid, "--call", "total")
    assert result.returncode == 1
    assert re.search("ambiguous.*__main__:Cart.total, __main__:Order.total", result.stderr)
    for name in ["otal", "harness:plain", "len"]:
        result = lab.run("trace", "-p", child.pid, "--call", name)
        assert (result.returncode, result.stdout) == (1, "")
        assert f"has a Python function '{name}'" in result.stderr


@pytest.mark.slow
def test_a_search_that_does_not_finish_denies_nothing(lab, python):
    child = lab.start(python, "calls.py", "many_modules")
    result = lab.run("trace", "-p", child.pid, "--call", "other")
    assert result.returncode == 1 and "did not finish" in result.stderr, result.stderr


@pytest.mark.pythons("3.8", "debian", "3.14t", rest="slow")
def test_arguments_are_those_at_the_call(lab, python):
    if python.version < (3,):
        pytest.skip("the workload's literals are those of Python 3")
    child = lab.start(python, "calls.py", "arguments")
    tracer = lab.recorder("-p", child.pid, "--call", "pay", "--args", command="trace")
    child.turn()
    first, second = (tracer.read_line().split(" ", 2) for _ in range(2))
    assert first[1] == f"{child.pid}/{child.pid}"
    assert first[2] == (
        f"pay(amount=-3, card='4242\\x1b[2J', items=[1.5, ('a', None), {{'sku': {10 ** 30}}}], "
        "rest=(True, b'\\x00'), options={'note': <Cart>})\n")
    assert second[2] == (f"pay(amount={2 ** 70}, card='{'é€' * 60}'..., "
                         f"items={str(list(range(1000, 1016)))[:-1]}, ...], "
                         f"rest=(), options={{}})\n")

    child.turn()
    recording = tracer.stop()
    printed = len(tracer.popen.stdout.readlines()) + 2
    assert recording.stacks.total() == 2002
    assert 10 <= printed <= 21 + 20 * recording.stats["duration_ns"] / 1e9
    assert f"{printed} of them were printed" in recording.stderr


def test_it_detaches_when_it_costs_too_much(lab, python):
    child = lab.start(python, "calls.py", "endless")
    tracer = lab.recorder("-p", child.pid, "--call", "plain", "--max-overhead", "1%",
                          command="trace")
    child.resume()
    recording = tracer.finish()
    assert "detached, since counting took more than 1% of a core" in recording.stderr
    assert recording.stats["detached"] and recording.stacks.total() > 0
    assert child.popen.poll() is None


@pytest.mark.pythons("3.14")
@pytest.mark.parametrize("scene, env, reason", [("kinds", {"PYTHON_JIT": "1"}, "PYTHON_JIT=0"),
                                                ("traced", {}, "has instrumented it")])
def test_what_cannot_be_exact_is_refused(lab, python, scene, env, reason):
    result = lab.run("trace", "-p", lab.start(python, "calls.py", scene, env=env).pid, "--call",
                     "plain")
    assert result.returncode == 1 and reason in result.stderr, result.stderr


@pytest.mark.pythons("3.13", "3.14t", "3.15")
def test_perfs_trampolines_are_not_taken_for_the_jit(lab, python):
    child = lab.start(python, "calls.py", "kinds", env={"PYTHONPERFSUPPORT": "1"})
    Path(f"/tmp/perf-{child.pid}.map").unlink(missing_ok=True)
    assert count_calls(lab, child, "plain")[0].stacks.total() == 300


@pytest.mark.pythons("3.14")
def test_the_jits_code_is_found_without_its_variable(lab, python):
    child = lab.spawn(python, WORKLOADS / "calls.py", "compiled", env={"PYTHON_JIT": "1"})
    if not child.receive()["jit"]:
        pytest.skip("this build has no JIT")
    assert b"PYTHON_JIT" not in Path(f"/proc/{child.pid}/environ").read_bytes()
    result = lab.run("trace", "-p", child.pid, "--call", "plain", "-d", 1)
    assert result.returncode == 1 and "JIT-compiled" in result.stderr, result.stderr


def check_under_tool(lab, python, tool, when, env=None):
    """Up to 3.12 the count is exact. Later versions hide calls, so the trace must fail."""
    child = lab.start(python, "calls_under_tools.py", tool, when, env=env)
    if python.version < (3, 13):
        recording, truth = count_calls(lab, child, "counted")
        assert recording.stacks.total() == truth["calls"] > 0, (tool, when, recording.stacks)
        assert "warning" not in recording.stderr
    elif when == "before":
        result = lab.run("trace", "-p", child.pid, "--call", "counted", "-d", 0.1)
        assert (result.returncode, result.stdout) == (1, ""), (tool, result.stderr)
        assert "has instrumented it" in result.stderr
    else:
        tracer = lab.recorder("-p", child.pid, "--call", "counted", "--max-overhead", 1000,
                              command="trace")
        child.turn()
        if tracer.popen.poll() is None:
            tracer.signal(signal.SIGINT)
        assert tracer.wait() == 1, (tool, when, tracer.stderr)
        assert re.search("has instrumented it.*Do not rely on", tracer.stderr), tracer.stderr
        assert "none lost" not in tracer.stderr


@pytest.mark.pythons("debian", "3.13", "3.15")
@pytest.mark.parametrize("when", ["before", "briefly", "in_fork", "hidden"])
def test_under_settrace_the_count_is_exact_or_refused(lab, python, when):
    check_under_tool(lab, python, "settrace", when)


@pytest.mark.pythons("3.12", "3.14")
@pytest.mark.parametrize("when", ["before", "briefly"])
def test_under_local_events_the_count_is_exact_or_refused(lab, python, when):
    check_under_tool(lab, python, "local_events", when)


@pytest.mark.slow
@pytest.mark.pythons(*since(3, 8), "3.11.0", "3.13.0", "3.14.0t")
def test_under_other_tools_the_count_is_exact_or_refused(lab, python):
    scenes = [("settrace", "hidden"), ("setprofile", "in_fork"), ("opcodes", "during"),
              ("one_thread", "briefly"), ("cprofile", "before"), ("pure_profile", "briefly"),
              ("debugger", "briefly")]
    if python.version >= (3, 12):
        scenes += [("global_events", "briefly"), ("local_events", "in_fork")]
    for tool, when in scenes:
        check_under_tool(lab, python, tool, when)


@pytest.mark.slow
@pytest.mark.parametrize("version, core", [
    ("3.11", "ctrace"), ("3.11", "pytrace"), ("3.12", "ctrace"), ("3.12", "pytrace"),
    ("3.12", "sysmon"), ("3.13", "ctrace"), ("3.13", "pytrace"), ("3.13", "sysmon")])
def test_under_coverage_the_count_is_exact_or_refused(lab, version, core):
    python = Python(version, tuple(map(int, version.split("."))),
                    PYTHONS.parent / "coverage" / version / "bin" / "python")
    if not python.installed:
        missing(f"coverage.py for {version} is not installed: run `{python.remedy}`")
    check_under_tool(lab, python, "coverage", "briefly", {"COVERAGE_CORE": core})


def test_a_fifth_watchpoint_is_refused(lab, python):
    child = lab.start(python, "calls.py", "kinds")
    tracers = [lab.recorder("-p", child.pid, "--call", name, command="trace")
               for name in ["plain", "plain", "size"]]
    result = lab.run("trace", "-p", child.pid, "--call", "looping")
    assert result.returncode == 1 and "watchpoints are in use" in result.stderr
    child.turn()
    assert [tracer.stop().stacks.total() for tracer in tracers] == [300, 300, 600]


def test_a_function_that_is_loaded_later_counts_from_then(lab, python):
    tracer = lab.recorder("-v", "--call", "plain", "--", python, WORKLOADS / "calls.py", "kinds",
                          command="trace")
    tracer.receive()
    wait_until(lambda: "has just loaded __main__:plain" in tracer.stderr, "the function")
    wait_until(lambda: "has its watchpoints" in tracer.stderr, "its watch")
    tracer.turn()
    tracer.resume()
    assert tracer.finish().stacks.total() == 300


@pytest.mark.parametrize("flags, says", [
    ([], "either --call"),
    (["--call", "f", "--request-header", "X"], "either --call"),
    (["--request-header", "X"], "--secret-file"),
    (["--request-header", "X: y", "--secret-file", "f"], "without a colon"),
    (["--request-header", "X", "--secret-file", "f", "--args"], "belong to --call"),
    (["--call", "f", "--args", "-f", "collapsed"], "Give -o FILE"),
    (["--call", "f", "--max-overhead", "0"], "above 0"),
    (["--call", "f", "-o", "calls.trace.json"], "holds only time"),
])
def test_wrong_usage(lab, flags, says):
    result = lab.run("trace", *flags, "--", "true")
    assert result.returncode == 2 and says in result.stderr, result.stderr
