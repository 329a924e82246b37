"""Programs whose way of linking moves or hides the interpreter's variables."""

import subprocess

import pytest

from support.needs import need_program
from support.paths import WORKLOADS
from support.truth import assert_found


@pytest.mark.pythons("3.8", "debian")
@pytest.mark.parametrize("launcher", [(), ("setarch", "--addr-compat-layout")],
                         ids=["libraries-above", "libraries-below"])
def test_a_host_with_copy_relocations(lab, python, launcher):
    [headers] = python.prefix.glob("include/python%d.%d" % python.version)
    program = lab.folder / "host"
    subprocess.run([need_program("cc"), f"-I{headers}", "-xc", WORKLOADS / "linked_host.c.in",
                    "-xnone", python.library, f"-Wl,-rpath,{python.library.parent}", "-o", program],
                   check=True)
    child = lab.spawn(*launcher, program, WORKLOADS / "spin.py", 0.1,
                      env={"PYTHONHOME": python.prefix})
    child.receive()
    assert_found(*lab.record(child))
