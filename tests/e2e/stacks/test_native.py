"""--native and --kernel: C frames stand where they were called, and never cost a Python frame."""

import itertools
import json
import re
import subprocess

import pytest

from support import natives, pprof
from support.folded import Frame, Stacks, is_whole
from support.natives import leaves, record, share
from support.paths import EXTENSION, WORKLOADS
from support.processes import wait_until

pytestmark = pytest.mark.pythons("3.14")


@pytest.mark.pythons("3.8", "debian", "3.13", "3.14t", rest="slow")
def test_callbacks_interleave_exactly(lab, python):
    recording, expected = record(lab, python)
    found = leaves(recording, expected)
    print(f"{share(found, 'spin', 'count_down'):.2%} of {found.total()}")
    assert found.total() > 100
    assert share(found, "spin", "count_down") >= 0.99, found
    misplaced = found.through(natives.ELSEWHERE.name).through("count_down").where(is_whole)
    assert not misplaced


@pytest.mark.pythons("3.10", "3.14")
def test_samples_in_a_system_call_the_vdso_and_a_signal_handler(lab, python):
    found = leaves(*record(lab, python, "in_call", seconds=0.3))
    assert found.through("read").total() >= 0.9 * found.total(), found
    assert share(found.through("read"), "in_call", "read_zeroes", "read") >= 0.99, found

    found = leaves(*record(lab, python, "in_vdso", seconds=0.3))
    assert share(found, "in_vdso", "read_clock", exactly=False) >= 0.97, found
    assert found.where(lambda stack: stack[-1:] and stack[-1].file == "[vdso]").total() > 10, found

    found = leaves(*record(lab, python, "in_handler", seconds=0.3))
    assert share(found, "in_handler", "raise", exactly=False) >= 0.97, found
    assert found.through("on_signal").ending_in("count_down").total() >= 0.97 * found.total()


def test_names_are_demangled(lab, python):
    found = leaves(*record(lab, python, "in_mangled", seconds=0.2))
    assert share(found, "in_mangled", "shop::Cart<int>::total", "shop::cart::total",
                 "shop::cart::add", "count_down") >= 0.97, found


@pytest.mark.pythons("3.8", "3.14")
@pytest.mark.parametrize("leaf, last", [("in_assembly", "without_table"),
                                        ("in_depth", "count_down")])
def test_a_gap_is_marked_and_keeps_every_python_frame(lab, python, leaf, last):
    recording, expected = record(lab, python, leaf, seconds=0.2)
    stacks, python_frames = recording.stacks.ending_in(last), natives.only_python(expected)
    assert stacks.total() >= 0.9 * recording.stacks.total()
    for stack in stacks:
        assert natives.bare(stack[:len(python_frames) + 1]) == (*python_frames, Frame("[unknown]"))
    assert recording.stats["losses"]["native_gap"] >= stacks.total()
    assert "native frames that could not be unwound" in recording.stderr


def test_a_thread_without_python_shows_its_native_stack(lab, python):
    recording, _ = record(lab, python, "in_pool", seconds=0.3)
    stacks = recording.stacks.through("[no python frame]")
    assert stacks.total() == recording.stats["samples_no_python_frame"]
    working = stacks.where(lambda stack: [frame.name for frame in stack[-2:]] == [
        "pool_worker", "count_down"] and Frame("[unknown]") not in stack)
    assert working.total() >= 0.9 * recording.stacks.total(), recording.stacks


@pytest.mark.pythons("3.9", "3.14")
def test_the_interpreters_functions_show_when_asked_for(lab, python):
    recording, expected = record(lab, python, "spin", "--native-all", seconds=0.2)
    stack = recording.stacks.most_common(1)[0][0]
    shown = [frame.name for frame in stack]
    assert shown[0] == "_start" and "Py_RunMain" in shown
    assert shown[shown.index("second") - 1] == "_PyEval_EvalFrameDefault"
    assert tuple(frame for frame in natives.bare(stack) if frame in expected) == expected


@pytest.mark.pythons("3.10", "3.14")
def test_a_cut_python_stack_keeps_the_native_frames_below_it(lab, python):
    recording, expected = record(lab, python, "spin", "--native", "--max-depth", 2, seconds=0.2)
    stack = recording.stacks.most_common(1)[0][0]
    assert natives.bare(stack[:-2]) == (Frame("[truncated]"), *expected[-4:])


@pytest.mark.pythons("debian")
def test_real_libraries_show_under_their_python_lines(lab, python):
    recording, truth = lab.profile(python, "natives.py", "-", "-", 0.4, flags=["--native"])
    for function, wanted in {"multiply": "dgemm", "compress": "^deflate$",
                             "query": "^sqlite3_step$"}.items():
        stacks = recording.stacks.through(f"real_work.<locals>.{function}")
        found = stacks.where(lambda stack: any(re.search(wanted, frame.name) for frame in stack))
        assert found.total() >= 0.8 * stacks.total() > 0, stacks
        assert {[frame for frame in stack if frame.line][-1].line
                for stack in found} == {truth["lines"][function]}


@pytest.mark.parametrize("flags", [["--kernel"], ["--kernel", "--native"]])
def test_kernel_frames_stand_on_top(lab, python, flags):
    recording, expected = record(lab, python, "in_call", *flags, seconds=0.3)
    stacks = recording.stacks.through("vfs_read").where(  # pause() reads too
        lambda stack: all(frame.name != "pause" for frame in stack))
    assert stacks.total() >= 0.9 * recording.stacks.total(), recording.stacks
    for stack in stacks:
        user = tuple(frame for frame in natives.bare(stack) if frame.file != "[kernel]")
        assert natives.bare(stack[:len(user)]) == user
        assert (user[:-3] if "--native" in flags else user) == (
            expected if "--native" in flags else natives.only_python(expected))


@pytest.mark.pythons("3.10", "3.14")
def test_waits_have_native_and_kernel_frames(lab, python):
    recording, expected = record(lab, python, "in_sleep", "--mode", "wall", "--native", "--kernel")
    found = leaves(recording, expected)
    asleep = found.through("[sleep]").through("do_nanosleep")
    assert share(asleep, "in_sleep", "doze", "nanosleep", exactly=False) == 1, found
    assert recording.seconds(found.through("doze")) == pytest.approx(0.5, rel=0.2)
    assert {stack[-2].name for stack in asleep} <= {"schedule", "__schedule"}


def blocked_in_c(lab, python):
    child = natives.start(lab, python, "in_sleep", 3600)
    child.resume()
    wait_until(lambda: "third" in lab.run("dump", "-p", child.pid).stdout, "the call")
    return child


def test_a_thread_that_blocked_before_the_start_has_them_too(lab, python):
    child = blocked_in_c(lab, python)
    stacks = lab.recorder("-p", child.pid, "-d", 0.5, "-i", "-n", "--kernel").finish().stacks
    assert stacks.through("doze").through("relay").through("hrtimer_nanosleep") == stacks
    assert stacks


@pytest.mark.pythons("3.8", "debian", "3.14", rest="slow")
def test_dump_unwinds_blocked_threads(lab, python):
    child = blocked_in_c(lab, python)
    result = lab.run("dump", "-p", child.pid, "--native", "--json")
    main, parked = json.loads(result.stdout)
    shown = [frame["name"] for frame in main["frames"]]
    assert shown[shown.index("doze"):] == [
        "doze", "in_sleep", "third", "relay_with_room", "inner", "between", "second", "relay",
        "outer", "__init__", "first", "stuck", "<module>"]
    assert {frame["module"] for frame in main["frames"][shown.index("doze"):]} == {
        None, str(EXTENSION)}
    # From 2.41, glibc blocks in helpers that have no symbol.
    named = itertools.dropwhile(lambda name: name.startswith("libc.so.6+"),
                                (frame["name"] for frame in parked["frames"]))
    assert list(named)[:2] == ["pause", "parked_worker"]
    assert (result.returncode, result.stderr) == (0, "")

    text = lab.run("dump", "-p", child.pid, "-n", "--kernel").stdout
    assert re.search(r"nanosleep \(\[kernel\]\)\n.*    doze \(extension.so\)\n", text, re.S)
    assert "outside Python: sleeping" in text


def test_dump_says_what_it_cannot_do(lab, python):
    child = natives.start(lab, python, "spin", 100)
    child.resume()
    result = wait_until(lambda: "third" in (done := lab.run("dump", "-np", child.pid)).stdout
                        and done, "the call")
    assert "    [unknown]\n    third (" in result.stdout
    assert "cannot be read without stopping it" in result.stderr


def test_a_short_command_has_its_native_frames(lab, python):
    recorder = lab.recorder("--native", "--", python, WORKLOADS / "natives.py", EXTENSION, "spin",
                            0.05)
    recorder.receive()
    expected = natives.woven(recorder.turn()["stack"])
    recorder.resume()
    stacks = Stacks({stack[1:]: count for stack, count in recorder.finish().stacks.items()})
    working = stacks.through("third")
    assert working.where(lambda stack: natives.bare(stack[:-2]) == expected).total() >= (
        0.9 * working.total()) > 0, working


def test_pprof_carries_mappings_and_build_ids(lab, python):
    recording, _ = record(lab, python, seconds=0.2)
    notes = subprocess.check_output(["readelf", "-n", EXTENSION], text=True)
    symbols = subprocess.check_output(["nm", EXTENSION], text=True)
    address = int(re.search(r"(\w+) t count_down", symbols)[1], 16)
    again = lab.folder / "again.pb.gz"
    lab.run("report", recording.pprof_path, "-o", again).check_returncode()
    for text in map(pprof.raw, [recording.pprof_path, again]):
        mapping = re.search(rf"^(\d+): \S+ {EXTENSION} (\w+)", text, re.M)
        assert f"Build ID: {mapping[2]}\n" in notes
        assert f": {address:#x} M={mapping[1]} count_down " in text
    assert Stacks.parse(lab.run("report", again, "-f", "collapsed").stdout) == recording.stacks
