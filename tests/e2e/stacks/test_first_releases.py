"""Structures move between patch releases, so each version's first one runs what reads them."""

import subprocess
import sys

import pytest

from e2e.incidents import test_dump, test_locks
from e2e.stacks import test_stacks
from support.needs import need_program, need_python
from support.paths import PYTHONS, ROOT
from support.pythons import FIRST_RELEASES, MATRIX
from support.tracing import count_calls

pytestmark = [pytest.mark.slow, pytest.mark.pythons(*FIRST_RELEASES)]


@pytest.mark.parametrize("check", [
    test_stacks.test_generators_special_methods_and_calls_through_c,
    test_stacks.test_coroutines,
    test_dump.test_a_deadlock_has_the_stacks_of_current_frames,
    test_dump.test_locals_read_as_repr_does,
    test_dump.test_the_gil_has_a_holder_and_a_waiter,
    test_dump.test_a_stuck_finaliser_is_collecting_garbage,
], ids=lambda check: check.__name__.removeprefix("test_"))
def test_as_on_the_newest_release(lab, python, check):
    check(lab, python)


@pytest.mark.pythons(*(name for name, each in FIRST_RELEASES.items() if each.version >= (3, 8)))
def test_tasks(lab, python):
    test_dump.test_1000_parked_tasks(lab, python)
    test_dump.test_tasks_outlive_their_thread(lab, python)


@pytest.mark.pythons(*(name for name, each in FIRST_RELEASES.items() if each.version >= (3, 8)))
def test_locks_and_their_holders(lab, python):
    test_locks.test_waiters_have_their_locks_holders_and_lines(lab, python)
    test_locks.test_import_locks(lab, python)


def test_the_gils_holder_gets_the_blame(lab, python):
    stacks = lab.profile(python, "contention.py", "starve", 0.5, flags=("--mode", "gil-blame"),
                         env={"PYTHON_GIL": "1"})[0].stacks
    assert stacks and stacks.through("hog").total() >= 0.8 * stacks.total(), stacks


def test_only_the_collecting_thread_is_marked(lab, python):
    stacks = lab.profile(python, "contention.py", "collect_in_company", 0.5,
                         flags=("--mode", "wall"))[0].stacks
    assert stacks.through("litter").through("[gc]"), stacks
    for bystander in ("digest", "serve"):
        assert stacks.through(bystander) and not stacks.through(bystander).through("[gc]")


def test_calls_are_counted_exactly(lab, python):
    recording, truth = count_calls(lab, lab.start(python, "calls.py", "everywhere"), "charge")
    assert recording.stacks.ending_in("charge").total() == truth["calls"], recording.stacks


def test_the_committed_layouts_fit_the_headers_of_every_release(tmp_path):
    need_program("aarch64-linux-gnu-gcc", "make setup layouts")
    for name in [*FIRST_RELEASES, *MATRIX]:
        need_python(name)
    folder = ROOT / "src/python/detect"
    subprocess.run([sys.executable, folder / "generate_layouts.py", PYTHONS, tmp_path / "rows"],
                   check=True)
    rows, committed = (tmp_path / "rows").read_text(), (folder / "layouts.inc").read_text()
    assert rows == committed, "run `make layouts`"
