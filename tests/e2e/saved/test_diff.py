"""`diff`: the delta against `go tool pprof -base`, and the comparison by function."""

import re
import subprocess

import pytest

from support import made_up, pprof, wire
from support.made_up import Tick
from support.needs import need_outside, need_program
from support.profiler import run

HEAP_TYPES = ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]


def diff(*args):
    done = run("diff", *args)
    assert done.returncode == 0, done.stderr
    return done.stdout


def traces(sample_type, *args):
    """Each stack with its labels and its exact value, as pprof prints them."""
    unit = "B" if "space" in sample_type else "ns" if sample_type == "cpu" else "count"
    text = subprocess.check_output(
        [need_program("go"), "tool", "pprof", "-symbolize=none", "-traces", "-addresses",
         f"-sample_index={sample_type}", f"-unit={unit}", *args], text=True)
    blocks = re.split(r"^-+\+-+\n", text, flags=re.M)[1:-1]
    return sorted(it for it in blocks if not re.search(r"^ +0[a-zA-Z]* ", it, re.M))


def agreed_change(old, new, delta, sample_types):
    """Checks the delta, and returns whether it holds anything."""
    diff(old, new, "-o", delta)
    expected = [traces(it, "-base", old, new) for it in sample_types]
    assert [traces(it, delta) for it in sample_types] == expected
    return any(expected)


@pytest.mark.parametrize("old, new", [
    ("heap.before", "heap.after"), ("heap.before", "heap"), ("heap", None),
    pytest.param("big-heap", None, marks=pytest.mark.slow),
    pytest.param("heap", "big-heap", marks=pytest.mark.slow)])
def test_the_delta_is_that_of_go_tool_pprof(tmp_path, old, new):
    old = need_outside(f"pprof/{old}.pprof")
    if new:
        new = need_outside(f"pprof/{new}.pprof")
    else:
        new = tmp_path / "new.pprof"
        new.write_bytes(wire.message(*wire.changed(wire.load(old), seed=2)))
    differs = agreed_change(old, new, tmp_path / "delta.pb.gz", HEAP_TYPES)
    # That pair has the same samples.
    assert differs == (new.name != "heap.after.pprof")


def test_our_own_profiles_agree_too(tmp_path):
    ticks = [Tick(0, f"main|f{number % 5}|g{number}", number + 1) for number in range(40)]
    old, new, delta = made_up.save(tmp_path / "old", ticks), tmp_path / "new", tmp_path / "d.pb.gz"
    new.write_bytes(wire.message(*wire.changed(wire.load(old), seed=3)))
    assert agreed_change(old, new, delta, ["samples", "cpu"])

    new.write_bytes(wire.message(*wire.changed(wire.load(old), seed=3, share=0)))
    diff(old, new, "-o", delta)
    assert not {number for number, _ in wire.load(delta)} & {2, 3, 4, 5}
    assert len(wire.every(wire.load(delta), wire.STRING)) == 5


def test_a_deploy_compares_by_function_in_cores(tmp_path):
    old = made_up.save(tmp_path / "old", [
        Tick(None, "main|same", 20), Tick(None, "main|slow", 10), Tick(None, "main|fast", 40)])
    # Four times as long, at twice the rate, on other lines and in another folder.
    new = made_up.save(tmp_path / "new", [
        Tick(None, "main|same", 160), Tick(None, "main|slow", 400), Tick(None, "main|fast", 80)],
        period=5 * 10**6, line=30)
    new.write_bytes(new.read_bytes().replace(b"/srv/", b"/opt/") + wire.message((10, 4 * 10**9)))
    text = diff(old, new, "-o", "-", "-o", tmp_path / "d.html", "-o", tmp_path / "d.svg")
    assert "old 0.700, new 0.800, change +0.100 cores (+14.3%)" in text
    slower, faster = text.split("faster or less")
    assert re.search(r"\+0.400 +0.100 +0.500 .* slow \(shop.py\)", slower)
    assert re.search(r"-0.300 +0.400 +0.100 .* fast \(shop.py\)", faster)
    assert "same" not in text
    for output in [text, *((tmp_path / it).read_text() for it in ["d.html", "d.svg"])]:
        assert "Compared as cores used" in output and "old 1.0 s, new 4.0 s" in output


def test_two_ranges_of_one_recording(tmp_path):
    path = made_up.save(tmp_path / "in", [Tick(0, "a", 5), Tick(6 * 10**8, "a", 8),
                                          Tick(7 * 10**8, "b", 1)])
    middle = "2023-11-14T22:13:20.5Z"
    text = diff(path, path, "--base-until", middle, "--since", middle, "--focus", "^a$",
                "-o", "-", "-o", tmp_path / "d.pb.gz")
    assert "old 0.100, new 0.160" in text
    assert [(it.count, it.seconds) for it in pprof.read(tmp_path / "d.pb.gz")] == [(3, 0.03)]


def test_collapsed_stacks_compare_as_shares(tmp_path):
    old, new = tmp_path / "old.folded", tmp_path / "new.folded"
    old.write_text("f (v1/a.py:1) 1\ng (v1/a.py:2) 3\n")
    new.write_text("f (v2/a.py:7) 30\ng (v2/a.py:8) 10\n")
    text = diff(old, new)
    assert "Compared as shares" in text
    assert re.search(r"\+50.0 +25.0 +75.0 .* f \(v2/a.py\)", text)


@pytest.mark.parametrize("output", ["d.txt", "d.pb.gz"])
def test_unlike_profiles_are_refused(tmp_path, output):
    old = made_up.save(tmp_path / "old", [Tick(0, "a")])
    new = made_up.save(tmp_path / "new", [Tick(0, "a")], kind=("wall", "nanoseconds"))
    done = run("diff", old, new, "-o", tmp_path / output)
    assert done.returncode == 1
    assert f"cannot compare {old} with {new}: they measure different things" in done.stderr
