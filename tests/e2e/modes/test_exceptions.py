"""--mode exceptions: the counts are the program's own, or the recording says why they are not."""

import bisect
import platform
import subprocess
from collections import Counter

import pytest

from support.agent import Agent
from support.folded import Stacks, names
from support.paths import PROGRAM, SANITIZED
from support.processes import TIMEOUT_S, wait_until
from support.profiler import Recorder

pytestmark = pytest.mark.pythons("3.12")
EXACT = ["--mode", "exceptions", "--max-overhead", 1000]


def counted(stacks):
    found = Counter()
    for stack, count in stacks.items():
        found[names(stack)[-1], str(stack[-1])] += count
    return found


def raised(truth):
    return {(function, f"[exception {name}]"): count for function, name, count in truth["raised"]}


@pytest.mark.pythons("3.9", "debian", "3.12", "3.15", rest="slow")
def test_each_exception_counts_once_where_it_was_raised(lab, python):
    recording, truth = lab.profile(python, "exceptions.py", "kinds", flags=EXACT)
    assert counted(recording.stacks) == raised(truth)
    assert {names(stack).count("deep") for stack in recording.stacks.through("deep")} == {10}
    assert recording.stats["exceptions"]["paused_ns"] == 0
    assert "warning" not in recording.stderr


@pytest.mark.pythons("3.12", "3.14t", rest="slow")
def test_new_threads_and_short_lived_forks_count(lab, python):
    recording, truth = lab.profile(python, "exceptions.py", "everywhere", flags=[*EXACT, "-s"])
    assert counted(recording.stacks.through("repeat")) == raised(truth)


def test_the_agent_counts_in_several_processes_and_in_a_fork_that_outlives_its_parent(host, python):
    children = [host.start(python, "exceptions.py", case) for case in ["kinds", "orphan"]]
    agent = Agent(host, "--data-dir", host.folder / "history", "--mode", "cpu,exceptions",
                  "--max-overhead", 1000)
    wanted = sum((Counter(raised(child.turn())) for child in children), Counter())
    functions = {function for function, _ in wanted}
    agent.stop()
    report = host.run("report", host.folder / "history", "--mode", "exceptions", "-f", "collapsed")
    stacks = Stacks.parse(report.stdout).where(lambda stack: functions & set(names(stack)))
    assert counted(stacks) == wanted


@pytest.mark.slow
@pytest.mark.pythons("3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15")
@pytest.mark.parametrize("case", ["paced", "busy"])
def test_above_the_limit_counts_are_scaled_and_say_so(lab, python, case):
    recording, truth = lab.profile(python, "exceptions.py", case,
                                   flags=["--mode", "exceptions", "--max-overhead", 2])
    print(recording.stacks.total(), truth, recording.stats["exceptions"])
    assert recording.stats["exceptions"]["paused_ns"] > 0
    assert "scaled estimates" in recording.stderr and "none lost" not in recording.stderr
    assert counted(recording.stacks) == pytest.approx(raised(truth), rel=0.1)
    assert "scaled up from part" in lab.run("report", recording.pprof_path).stdout


def test_a_loop_that_only_raises_gets_a_warning_of_its_own(lab, python):
    recording, _ = lab.profile(python, "exceptions.py", "busy", 1, 0,
                               flags=["--mode", "exceptions", "--max-overhead", 2])
    assert "scaled estimates" in recording.stderr and "none lost" not in recording.stderr
    assert "several times as high" in recording.stderr


def test_tracebacks_that_no_breakpoint_saw_get_a_warning(lab, python):
    recording, _ = lab.profile(python, "exceptions.py", "own_tracebacks", flags=EXACT)
    assert "may be too low" in recording.stderr
    assert recording.stats["exceptions"]["tracebacks_unseen"] >= 20


def test_a_process_without_free_debug_registers_is_refused(lab, python):
    child = lab.start(python, "exceptions.py", "kinds")
    for _ in range(9):  # a CPU has at most 16, and each recording takes two
        recorder = lab.enter_context(Recorder(lab.folder, "-p", child.pid, *EXACT))
        if not recorder.starts():
            break
    assert recorder.wait() == 1 and "debug registers are in use" in recorder.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it counts on x86's four registers")
def test_a_process_without_a_register_for_the_audit_is_still_counted(lab, python):
    child = lab.start(python, "exceptions.py", "kinds")
    for _ in range(2):
        lab.recorder("-p", child.pid, "--call", "in_threads", command="trace")
    recorder = lab.recorder("-p", child.pid, *EXACT)
    wait_until(lambda: "warning" in recorder.stderr, "the audit to be tried")
    truth = child.turn()
    recording = recorder.stop()
    assert counted(recording.stacks) == raised(truth)
    assert "no debug register is left" in recording.stderr
    assert recording.stats["exceptions"]["tracebacks_audited"] == 0


@pytest.mark.slow
@pytest.mark.skipif(SANITIZED, reason="the sanitizers need descriptors of their own")
def test_the_machine_is_not_blamed_for_a_lack_of_descriptors(lab, python):
    record = [PROGRAM, "record", "--mode", "exceptions", "-d", "0.01", "-p",
              str(lab.start(python, "exceptions.py", "kinds").pid)]

    def works(limit):
        result = subprocess.run(["prlimit", f"--nofile={limit}", *record], cwd=lab.folder,
                                capture_output=True, text=True, timeout=TIMEOUT_S)
        assert "no hardware watchpoints" not in result.stderr
        return result.returncode == 0

    enough = bisect.bisect_left(range(1024), True, key=works)
    assert enough < 1024 and not any(map(works, range(enough - 4, enough - 1)))


def test_the_limit_is_refused_where_it_would_do_nothing(lab):
    result = lab.run("record", "--max-overhead", 1, "--", "true")
    assert result.returncode == 2 and "--mode exceptions" in result.stderr
