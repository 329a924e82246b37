"""Programs whose way of linking moves or hides the interpreter's variables, or compiles Python."""

import json
import subprocess

import pytest

from support.folded import Frame
from support.listing import listed
from support.needs import need_program
from support.paths import WORKLOADS
from support.truth import assert_found


def build_host(lab, python, *link_flags, source="linked_host.c.in"):
    headers = python.prefix / "include" / ("python%d.%d" % python.version)
    program = lab.folder / "host"
    subprocess.run([need_program("cc"), f"-I{headers}", "-xc", WORKLOADS / source,
                    "-xnone", *link_flags, "-o", program], check=True)
    return program


def start(lab, python, *command):
    child = lab.spawn(*command, WORKLOADS / "spin.py", 0.1, env={"PYTHONHOME": python.prefix})
    child.receive()
    return child


@pytest.mark.pythons("3.8", "debian")
@pytest.mark.parametrize("launcher", [(), ("setarch", "--addr-compat-layout")],
                         ids=["libraries-above", "libraries-below"])
def test_a_host_with_copy_relocations(lab, python, launcher):
    program = build_host(lab, python, python.library, f"-Wl,-rpath,{python.library.parent}")
    assert_found(*lab.record(start(lab, python, *launcher, program)))


@pytest.mark.pythons("debian")
def test_an_interpreter_that_exports_nothing_needs_its_symbols(host, python):
    [archive] = python.prefix.glob("lib/*-linux-gnu/libpython%d.%d.a" % python.version)
    # Debian 13's archive lacks the code of the hash functions, which this program does not call.
    program = build_host(host, python, "-no-pie", archive, "-lm", "-lz", "-lexpat",
                         "-Wl,--unresolved-symbols=ignore-in-object-files")
    with start(host, python, program) as child:
        assert_found(*host.record(child))

    subprocess.run([need_program("strip"), program, "-o", host.folder / "stripped"], check=True)
    child = start(host, python, host.folder / "stripped")
    [row] = [row for row in listed(host) if row["pid"] == child.pid]
    assert "stripped of the interpreter's symbols" in row["reason"]


def start_compiled(lab, python):
    program = build_host(lab, python, python.library, f"-Wl,-rpath,{python.library.parent}",
                         source="compiled_host.c.in")
    child = lab.spawn(program, env={"PYTHONHOME": python.prefix})
    child.receive()
    return child


@pytest.mark.pythons("3.11", "3.12", "3.13")
@pytest.mark.parametrize("flags", [(), ("--native",)], ids=["plain", "native"])
def test_frames_like_nuitkas_are_whole_at_the_lines_of_their_definitions(lab, python, flags):
    recording, _ = lab.record(start_compiled(lab, python), *flags)
    root = (Frame("<module>", "tool.py", 1), Frame("main", "tool.py", 20))
    for callee in [Frame("crunch", "tool.py", 10), Frame("interpreted", "<string>", 7)]:
        stacks = recording.stacks.through(callee.name)
        right = stacks.where(lambda stack: stack[:3] == (*root, callee))
        assert right.total() >= max(20, 0.95 * stacks.total()), recording.stacks
    assert recording.stats["samples_lost"] <= 0.05 * recording.stacks.total(), recording.stacks


@pytest.mark.pythons("3.11", "3.12", "3.13")
def test_frames_like_nuitkas_are_dumped_without_locals(lab, python):
    child = start_compiled(lab, python)
    [thread] = json.loads(lab.run("dump", "--json", "--locals", "-p", child.pid).stdout)
    assert [(frame["name"], frame["line"], frame["locals"]) for frame in thread["frames"][-2:]] == [
        ("main", 20, []), ("<module>", 1, [])]
