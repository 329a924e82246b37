"""The corners of other profilers' formats, in files whose right values are known."""

import gzip
import json
import lzma
import marshal

import pytest

from support import wire
from support.paths import ROOT
from support.profiler import run
from support.reading import report, tables

AUSTIN = ("# austin: 3.7.0\n# interval: 100\n# mode: full\n\n"
          "P5;T0:6;C:\\a b\\x.py:Cart.total:4;:GC: 300,0,4096\n"
          "P5;T7f3a;/v/site-packages/n/a.py:f:2;lib.so:ns::g:0 200,1,-512\n"
          "P5;T0:6;:INVALID: 100,0,0\n\n# duration: 1000\n")
FRAMES = {"frames": [{"name": "main", "file": "a.py", "line": 1}, {"name": "wörk"}]}


def events(*triples):
    return [{"type": kind, "frame": frame, "at": at} for kind, frame, at in triples]


EVENTED = {"type": "evented", "name": "first", "unit": "milliseconds", "events": events(
    ("O", 0, 1), ("O", 1, 2), ("C", 1, 4.5), ("C", 0, 5), ("O", 0, 9), ("C", 0, 10))}
SAMPLED = {"type": "sampled", "name": "second", "unit": "seconds", "samples": [[0, 1], []],
           "weights": [0.25, 7]}


def speedscope(*profiles):
    return json.dumps({"shared": FRAMES, "profiles": profiles}, ensure_ascii=False, indent=1)


def calls(own_s):
    """Two callers of one function, which calls another."""
    main, a, b, shared, leaf = (("a.py", n, name) for n, name in enumerate(
        ["main", "a", "b", "shared", "leaf"], 1))
    return marshal.dumps({
        main: (1, 1, 0.0, 4 + own_s, {}),
        a: (1, 1, own_s, 3 + own_s, {main: (1, 1, own_s, 3 + own_s)}),
        b: (1, 1, 0.0, 1.0, {main: (1, 1, 0.0, 1.0)}),
        shared: (5, 5, 2.0, 4.0, {a: (3, 3, 1.5, 3.0), b: (2, 2, 0.5, 1.0)}),
        leaf: (8, 8, 2.0, 2.0, {shared: (8, 8, 2.0, 2.0)})})


@pytest.fixture
def save(tmp_path):
    def save(data, name="in"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name
    return save


def lines(*args):
    return report("-f", "raw", *args).stdout.splitlines()


SAVINGS = pytest.mark.parametrize("encode", [
    str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.encode("utf-16"), lambda text: gzip.compress(f"\n{text}".encode()),
], ids=["plain", "bom-crlf", "utf-16", "gzip"])


@SAVINGS
def test_austins_full_mode(save, encode):
    path = save(encode(AUSTIN))
    assert lines(path, "--sample-type", "wall") == [
        "[process 5];[thread 6];Cart.total (C:\\a b\\x.py:4);[gc] 300000",
        "[process 5];[thread 6];[unknown] 100000",
        "[process 5];[thread 7f3a];f (n/a.py:2);ns::g (lib.so) 200000"]
    assert [tables(path, "--sample-type", it)["total"] for it in
            ("samples", "cpu", "memory", "released")] == [3, 400000, 4096, 512]
    assert report(path).stdout.startswith("3 samples in 0.0 s; wall time 0.00 s, 0.60 threads")


def test_austin_without_its_notes_or_of_memory(save):
    done = report("--json", save("P1;T0:1;a.py:f:1 2500\n"))
    assert json.loads(done.stdout)["total"] == 2500000 and "taken for microseconds" in done.stderr
    path = save("# mode: memory\nP1;T0:1;a.py:f:1 2500\nP1;T0:1;a.py:f:1 -7\n")
    assert (tables(path)["type"], tables(path)["total"]) == ("memory", 2500)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr"])
def test_line_breaks_in_a_frame(save, ending):
    text = ("m (a.py:1);Some text.\n\n  Takes 2\n   (a.py:9);f (a.py:3) 1\n"
            "m (a.py:1);a\nb (a.py:5);c\n (a.py:6) 99 \n")
    done = report("-f", "raw", save(text.replace("\n", ending)))
    assert done.stdout.splitlines() == [
        r"m (a.py:1);Some text.\x0a\x0a  Takes 2\x0a   (a.py:9);f (a.py:3) 1",
        r"m (a.py:1);a\x0ab (a.py:5);c\x0a (a.py:6) 99"]
    assert "line 1 has no count" in done.stderr


@pytest.mark.parametrize("line", ["{} {} ", "{}\t{}", "{}  {}", "{} {}.0", "  {} {}"])
def test_blanks_around_a_stack_that_ends_in_a_command_line(save, line):
    rows = [("# took", 12), ('process 1:"a\nb"', 7), ('process 1:"a\nb";f (a.py:1)', 3),
            ('process 2:"c"', 1)]
    text = "".join(line.format(*row) + "\n" for row in rows)
    assert lines(save(text)) == ["[process 1] 7", "[process 1];f (a.py:1) 3", "[process 2] 1"]


def test_two_counts_on_every_line_get_a_warning(save):
    assert "two numbers" in report(save("m;f (a.py:1) 3 5\nm;g 4 0\n")).stderr
    assert report(save("m;worker 3 5\nm;g 4\n 2\n")).stderr == ""


@SAVINGS
def test_speedscopes_events_and_samples(save, encode):
    path = save(encode(speedscope(EVENTED, SAMPLED)))
    assert lines(path, "-t") == ["[thread first];main (a.py:1) 2500000",
                                 "[thread first];main (a.py:1);wörk 2500000",
                                 "[thread second];main (a.py:1);wörk 250000000"]
    assert report(path).stdout.startswith("time 0.26 s\n")


def test_speedscopes_whole_numbers_may_have_a_point(save):
    text = speedscope(EVENTED, SAMPLED)
    pointed = json.dumps(json.loads(text, parse_int=float))
    assert lines(save(pointed, "pointed"), "-t") == lines(save(text), "-t")


def test_a_speedscope_file_of_the_first_release(save):
    old = json.loads(speedscope({**SAMPLED, "name": "shop 7: main (8)"}))
    path = save(json.dumps({**old, "exporter": "pyspybpf@0.1.0", "name": "wall"}))
    assert (tables(path)["type"], tables(path)["samples"]) == ("wall", None)
    assert lines(path, "--group-by", "service,process,thread") == [
        "[service shop];[process 7];[thread 8 main];main (a.py:1);wörk 250000000"]


def test_time_below_a_shared_function_is_divided_among_its_callers(save):
    found = dict(line.rsplit(" ", 1) for line in
                 lines(save(calls(1.0)), "--sample-type", "wall", "--nolineno"))
    assert {key.replace(" (a.py)", ""): int(value) / 1e9 for key, value in found.items()} == (
        pytest.approx({"main;a": 1, "main;a;shared": 1.5, "main;b;shared": 0.5,
                       "main;a;shared;leaf": 1.5, "main;b;shared;leaf": 0.5}, abs=0.001))


@pytest.mark.parametrize("own_s, status", [(1.2, 0), (1.5, 3)])
def test_the_gate_allows_measured_time_the_machines_noise(save, own_s, status):
    done = run("diff", save(calls(1.0)), save(calls(own_s), "new"), "--fail-over", 10)
    assert done.returncode == status and "Compared as totals of wall time" in done.stdout


@pytest.mark.parametrize("types, values, shown, others", [
    (["cpu-samples", "cpu-time", "lock-wait", "heap-space"], [3, 50, 0, 0], "cpu-time",
     "cpu-samples"),
    (["cpu-samples", "cpu-time", "heap-space"], [3, 50, 9], "cpu-time", "cpu-samples, heap-space"),
    (["a", "b", "c", "d"], [0, 50, 1, 0], "b", "c"),
    (["a", "b", "c"], [1, 2, 50], "c", "a, b"),
])
def test_of_many_value_types_one_with_values_is_shown(save, types, values, shown, others):
    path = save(wire.message(
        *[(1, wire.message((1, index))) for index in range(1, len(types) + 1)],
        (2, wire.message(*[(2, value) for value in values])),
        *[(6, text.encode()) for text in ["", *types]]))
    assert (tables(path)["type"], tables(path)["total"]) == (shown, 50)
    assert report(path).stderr.endswith(f"one of the others: {others}\n")


def test_only_a_side_without_any_class_makes_methods_lose_theirs(save):
    def names(old):
        done = run("diff", "--json", save(old), save("A.f (a.py) 1\nB.g (a.py) 1\n", "new"))
        return {row["qualname"] for row in json.loads(done.stdout)["functions"]}

    assert names("f (a.py) 1\ng (b.py) 1\n") == {"f", "g", "B.g"}
    assert names("f (a.py) 1\nB.g (a.py) 1\n") == {"f", "A.f", "B.g"}


@pytest.mark.parametrize("data, cause", [
    (b"PERFILE2h" + bytes(99), "it is a perf.data"),
    (lzma.compress(b"a 1\n"), "packed with xz"),
    ((ROOT / "docs" / "top.svg").read_bytes(), "a page or a picture"),
    ('[{"ph": "B"}]', "JSON, but not speedscope's"),
    (speedscope(SAMPLED)[:-9], "JSON is cut short or corrupt at line"),
    (speedscope({**SAMPLED, "weights": [1]}), "one weight for each"),
    (speedscope({**SAMPLED, "weights": [1, -1]}), "a weight is negative"),
    (speedscope({**SAMPLED, "unit": "none"}), "a fraction"),
    (speedscope({**SAMPLED, "samples": [[2], []]}), "a frame that it does not have"),
    (speedscope({**SAMPLED, "samples": [[0.5], []]}), "a frame that it does not have"),
    (speedscope(SAMPLED, {**SAMPLED, "unit": "bytes"}), "measure different things"),
    (speedscope({**EVENTED, "events": events(("O", 0, 1))}), "never closed"),
    (speedscope({**EVENTED, "events": events(("O", 0, 1), ("C", 1, 2))}), "the innermost"),
    (speedscope({**EVENTED, "events": events(("O", 0, 2), ("C", 0, 1))}), "precedes"),
    (calls(1.0)[:-9], "cProfile, but is cut short"),
    (marshal.dumps({("a", 1, "f"): (1, 2)}), "holds something else"),
    (AUSTIN + "hello 3,0,0\n", "line 10 is not one of Austin's samples"),
    (AUSTIN + "P1;T1 3\n", "line 10 is not one of Austin's samples"),
    ("Run 3\n" + AUSTIN, "line 2 starts Austin's output"),
    (AUSTIN + "# mode: cpu\n", "line 10 changes the mode"),
    ("m (a.py:1);f (a.py:2) 1\nm (a.py:1);wor\nm (a.py:1);f (a.py:2) 1\n", "line 2 does not end"),
    ("m (a.py:1);f (a.py:2)\nm (a.py:1);f (a.py:2) 1\n", "line 1 does not end in a count"),
    ("My title\nm (a.py:1);f (a.py:2) 1\n", "line 1 does not end in a count"),
], ids=lambda value: value[:24] if isinstance(value, str) and "\n" not in value else "")
def test_what_is_not_read_is_named(save, data, cause):
    done = run("report", save(data))
    assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr, done.stderr
