"""Who holds the GIL, who is to blame for the waits for it, and who collects garbage."""

import pytest

from support.folded import code_frames

# A free-threaded build then has a GIL as well.
WITH_GIL = {"PYTHON_GIL": "1"}


def record(lab, python, scene, mode, seconds=1.5, env=WITH_GIL):
    return lab.profile(python, "contention.py", scene, seconds, flags=("--mode", mode), env=env)


def assert_the_hog_is_blamed(recording, truth):
    on_line = recording.stacks.where(lambda stack: any(
        (frame.name, frame.line) == ("hog", truth["line"]) for frame in code_frames(stack)[-1:]))
    print(f"{on_line.total() / recording.stacks.total():.2%} of the blame")
    assert on_line.total() >= 0.9 * recording.stacks.total(), recording.stacks
    # Each of the four victims counts, so there is more blame than time.
    assert recording.seconds(on_line) > 2 * 1.5


@pytest.mark.pythons("3.8", rest="slow")
def test_the_hogs_line_gets_the_blame(lab, python):
    assert_the_hog_is_blamed(*record(lab, python, "starve", "gil-blame"))


@pytest.mark.slow
@pytest.mark.pythons("3.12")
def test_a_holder_that_sleeps_gets_the_blame(lab, python):
    stacks = record(lab, python, "starve_by_sleeping", "gil-blame")[0].stacks
    assert stacks.through("doze").total() >= 0.9 * stacks.total(), stacks
    assert stacks.through("[sleep]").total() > stacks.total() / 2


@pytest.mark.pythons("debian", rest="slow")
def test_gil_mode_leaves_out_work_without_the_gil(lab, python):
    child = lab.start(python, "contention.py", "starve_beside_hashing", 1, env=WITH_GIL)
    everything = lab.recorder("-p", child.pid)
    holding, _ = lab.record(child, "--gil")
    cpu = everything.stop().stacks
    assert holding.stacks.through("hog").total() == pytest.approx(cpu.through("hog").total(),
                                                                  rel=0.1)
    assert holding.stacks.ending_in("digest").total() < cpu.ending_in("digest").total() / 5


@pytest.mark.slow
@pytest.mark.pythons("3.12", "3.13", "3.14", "3.15")
def test_an_interpreter_with_its_own_gil_starves_nobody(lab, python):
    child = lab.start(python, "contention.py", "starve_beside_an_interpreter", 4)
    holders = lab.recorder("-p", child.pid, "--gil")
    blame, truth = lab.record(child, "--mode", "gil-blame")
    held = holders.stop().stacks
    assert held.through("loner").total() > 100 and held.through("hog").total() > 100, held
    assert not blame.stacks.through("loner")
    assert_the_hog_is_blamed(blame, truth)


@pytest.mark.pythons("3.14t")
@pytest.mark.parametrize("mode", ["gil", "gil-blame"])
def test_a_free_threaded_process_is_said_to_have_no_gil(lab, python, mode):
    recording, _ = record(lab, python, "starve", mode, seconds=0.2, env=None)
    assert recording.stderr.count("is free-threaded and has no GIL") == 1
    assert not recording.stacks.through("hog")


@pytest.mark.pythons("3.12", rest="slow")
@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_collections_have_their_share(lab, python, mode):
    recording, truth = record(lab, python, "collect", mode, seconds=1, env=None)
    own = recording.stacks.through("litter")
    share = own.through("[gc]").total() / own.total()
    print(f"{share:.2%} against {truth['share'][mode]:.2%}")
    assert truth["share"][mode] > 0.06, "the workload collects too little to tell"
    assert share == pytest.approx(truth["share"][mode], abs=0.03)


@pytest.mark.pythons("3.9", "3.14t", rest="slow")
def test_only_the_collecting_thread_is_marked(lab, python):
    stacks = record(lab, python, "collect_in_company", "wall", seconds=0.5, env=None)[0].stacks
    assert stacks.through("digest") and stacks.through("serve")
    assert stacks.through("litter").through("[gc]")
    for bystander in ("digest", "serve"):
        assert not stacks.through(bystander).through("[gc]")
