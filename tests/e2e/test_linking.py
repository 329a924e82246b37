"""Programs whose way of linking moves or hides the interpreter's variables."""

import subprocess

import pytest

from support.listing import listed
from support.needs import need_program
from support.paths import WORKLOADS
from support.truth import assert_found


def build_host(lab, python, *link_flags):
    headers = python.prefix / "include" / ("python%d.%d" % python.version)
    program = lab.folder / "host"
    subprocess.run([need_program("cc"), f"-I{headers}", "-xc", WORKLOADS / "linked_host.c.in",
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
    program = build_host(host, python, "-no-pie", archive, "-lm", "-lz", "-lexpat")
    with start(host, python, program) as child:
        assert_found(*host.record(child))

    subprocess.run([need_program("strip"), program, "-o", host.folder / "stripped"], check=True)
    child = start(host, python, host.folder / "stripped")
    [row] = [row for row in listed(host) if row["pid"] == child.pid]
    assert "stripped of the interpreter's symbols" in row["reason"]
