"""--native shows what Cython and mypyc have compiled under its Python name, once for each call."""

import subprocess

import pytest

from support.job_tools import need_job_tools
from support.needs import need_program
from support.processes import environment

SOURCE = """\
from typing import Callable

class Ledger:
    def total(self, work: Callable[[], None]) -> None:
        work()

def outer(work: Callable[[], None]) -> None:
    load_data(work, 1)

def first() -> None:
    pass

def load_data(work: Callable[[], None], depth: int) -> None:
    if depth:
        load_data(work, depth - 1)
    else:
        Ledger().total(work)
"""
MAIN = """\
import harness, kern
harness.pause()
kern.outer(lambda: harness.burn(0.2))
harness.pause()
"""


@pytest.mark.slow
@pytest.mark.parametrize("compiler", [["cythonize", "-i"], ["mypyc"]], ids=["cython", "mypyc"])
def test_compiled_functions_read_as_they_were_written(lab, compiler):
    python = need_job_tools()
    (lab.folder / "kern.py").write_text(SOURCE)
    (lab.folder / "main.py").write_text(MAIN)
    # Without optimisation, no function is inlined into its wrapper.
    gcc = need_program("gcc")
    flags = {"CC": gcc, "LDSHARED": f"{gcc} -shared", "CFLAGS": "-O0", "MYPYC_OPT_LEVEL": "0"}
    subprocess.run([python.prefix / "bin" / compiler[0], *compiler[1:], "kern.py"], check=True,
                   cwd=lab.folder, env=environment(flags), stdout=subprocess.DEVNULL)
    recording, _ = lab.profile(python, lab.folder / "main.py", flags=["--native"])
    found = {tuple(frame.name for frame in stack if frame.file.startswith("kern.")
                   and not frame.name.startswith(("__Pyx_", "_Py", "Py")))
             for stack in recording.stacks.through("burn")}
    assert found == {("outer", "load_data", "load_data", "Ledger.total")}
