"""Names that are read from a process's live objects: classes, threads and packages."""

import pytest

from support import pprof
from support.folded import code_frames
from support.paths import WORKLOADS
from support.pythons import FAMILIES, before
from support.truth import assert_found, matching


@pytest.mark.pythons(*before(3, 11), "3.11")
def test_methods_get_the_names_that_3_11_gives_them(lab, python):
    recording, report = lab.profile(python, "classes.py", "methods")
    for name, truth in report["cases"]:
        depth = len(truth["stack"]) - 1
        found = {code_frames(stack)[depth].name for stack in matching(recording.stacks, truth)}
        assert found == {name}


@pytest.mark.often("3.8", "3.12", "3.13")
@pytest.mark.pythons(*FAMILIES, "3.13", rest="slow")
def test_thread_names_however_their_attributes_are_kept(lab, python):
    recording, _ = lab.profile(python, "classes.py", "threads")
    samples = pprof.read(recording.pprof_path)
    names = {sample.labels["thread"] for sample in samples if sample.through("harness.work")}
    assert names == {"plain", "opened", "crowded"}


@pytest.mark.pythons("2.7", "3.14")
def test_a_module_run_with_dash_m_keeps_its_package(lab, python):
    (lab.folder / "shop").mkdir()
    (lab.folder / "shop/__init__.py").touch()
    (lab.folder / "shop/serve.py").write_text((WORKLOADS / "spin.py").read_text())
    child = lab.spawn(python, "-m", "shop.serve", 0.1, cwd=lab.folder)
    child.receive()
    recording, truth = lab.record(child)
    assert_found(recording, truth)
    files = {frame.file for stack in recording.stacks for frame in stack if frame.name == "inner"}
    assert files == {"shop/serve.py"}
