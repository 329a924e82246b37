"""`diff` tells change from noise, and gates on it; `--json` has the tables."""

import json
import random
import re

import pytest

from support import made_up
from support.made_up import Tick
from support.paths import WORKLOADS
from support.profiler import run

SHARES = {"price": 0.2, "load": 0.25, "render": 0.15, "save": 0.1,
          **{f"minor{number}": 0.01 for number in range(30)}}


def draw(path, dice, samples, growth=1, speed=1):
    """A profile of one second, with the noise of independent samples."""
    def count(name):
        mean = samples * SHARES[name] * speed * (growth if name == "price" else 1)
        return max(1, round(dice.gauss(mean, mean ** 0.5)))

    return made_up.save(path, [Tick(None, f"main|{name}", count(name)) for name in SHARES],
                        period=10**9 // samples)


def gate(old, new, *flags):
    done = run("diff", old, new, "--fail-over", 10, "--json", *flags)
    result = json.loads(done.stdout)
    assert done.returncode == (3 if result["gate"]["verdict"] == "failed" else 0), done.stderr
    return result


@pytest.mark.parametrize("growth, verdict", [(1, "passed"), (1.3, "failed")])
def test_the_gate_is_right_95_times_in_100_on_a_machine_of_varying_speed(tmp_path, growth, verdict):
    dice, right = random.Random(1), 0
    for _ in range(100):
        found = gate(draw(tmp_path / "old", dice, 15000),
                     draw(tmp_path / "new", dice, 15000, growth, dice.uniform(0.9, 1.1)))["gate"]
        right += found["verdict"] == verdict and (
            verdict == "passed" or found["function"]["qualname"] == "price")
    assert right >= 95


def test_with_few_samples_it_cannot_tell(tmp_path):
    dice = random.Random(2)
    old, new = draw(tmp_path / "old", dice, 300), draw(tmp_path / "new", dice, 300, 1.3)
    done = run("diff", old, new, "--fail-over", "10%")
    assert done.returncode == 0
    assert re.search(r"cannot tell: a limit of 10% takes \d+ samples", done.stderr)
    assert "There is no change beyond doubt" in done.stdout
    assert re.search(r"[+-]\d+\.\d%\? +\d+/\d+  price \(shop.py\)", done.stdout)


def test_a_function_that_got_faster_does_not_make_the_others_slower(tmp_path):
    old, new = (made_up.save(tmp_path / name, [Tick(None, "main|same", 10000),
                                               Tick(None, "main|tuned", tuned)])
                for name, tuned in [("old", 40000), ("new", 10000)])
    result = gate(old, new)
    assert result["gate"]["verdict"] == "passed"
    assert {row["qualname"]: (row["own"]["percent"], row["own"]["beyond_doubt"])
            for row in result["functions"]} == {
                "same": (0, False), "tuned": (-75, True), "main": (None, False)}
    assert gate(old, new, "--scale", "share")["gate"]["function"]["qualname"] == "same"
    assert gate(new, old)["gate"]["function"]["qualname"] == "tuned"


def test_exact_values_need_no_allowance(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    for path, each in (old, 100), (new, 111):
        made_up.save(path, [Tick(None, "main|send")], kind=("io", "bytes"), each=each)
    result = gate(old, new)
    assert (result["gate"]["verdict"], result["whole"]["old_samples"]) == ("failed", None)


def record_job(lab, python, name, rounds, growth, *flags):
    path = lab.folder / f"{name}.pb.gz"
    done = lab.run("record", "-r", 9973, "-o", path, *flags, "--", python, WORKLOADS / "batch.py",
                   rounds, growth)
    assert done.returncode == 0, done.stderr
    return path


@pytest.mark.pythons("3.12")
def test_whole_jobs_compare_by_their_totals(lab, python):
    old, new = record_job(lab, python, "old", 100, 1), record_job(lab, python, "new", 100, 20)
    result = gate(old, new)
    assert (result["scale"], result["unit"]) == ("total", "seconds")
    assert result["whole"]["percent"] > 80 and result["whole"]["beyond_doubt"]
    assert result["gate"]["function"]["qualname"] == "price"
    assert gate(old, new, "--scale", "rate")["unit"] == "cores"
    assert gate(old, record_job(lab, python, "cut", 300, 1, "-d", "50ms"))["scale"] == "rate"

    both = lab.folder / "both.pb.gz"
    assert run("report", old, new, "-o", both).returncode == 0
    assert gate(old, both)["whole"]["new"] == pytest.approx(
        (result["whole"]["old"] + result["whole"]["new"]) / 2)
    assert "the means of 1 and 2" in run("diff", old, both).stdout


def test_a_report_has_its_tables_as_json(tmp_path):
    labels = (("service", "shop"), ("endpoint", "/cart"))
    path = made_up.save(tmp_path / "in", [Tick(None, "main|total", 3, labels), Tick(None, "main")])
    done = run("report", path, "--json", "-o", tmp_path / "also.txt")
    result = json.loads(done.stdout)
    assert (result["type"], result["total"], result["samples"]) == ("cpu", 4 * 10**7, 4)
    assert result["endpoints"] == [{"endpoint": "/cart", "service": "shop", "total": 3 * 10**7}]
    assert result["lines"][0] == result["application_lines"][0] == {
        "qualname": "total", "filename": "/srv/shop.py", "short_filename": "shop.py", "line": 3,
        "own": 3 * 10**7, "total": 3 * 10**7}
    assert "total (shop.py:3)" in (tmp_path / "also.txt").read_text()


@pytest.mark.parametrize("flags, status, words", [
    (["--scale", "rate"], 1, "needs the length of both"),
    (["--scale", "cores"], 2, "total, rate and share"),
    (["--fail-over", "-1"], 2, "give a percentage"),
    (["--json", "-o", "-"], 2, "--json takes standard output")])
def test_what_cannot_apply_is_refused(tmp_path, flags, status, words):
    path = tmp_path / "in.folded"
    path.write_text("f (a.py:1) 1\n")
    done = run("diff", path, path, *flags)
    assert done.returncode == status and words in done.stderr
