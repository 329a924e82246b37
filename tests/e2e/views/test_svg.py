"""The SVG flame graph, read by Python's XML parser and shown in Chromium."""

from xml.etree import ElementTree

import pytest

from support import profiler, wire
from support.browser import Browser
from support.flames import HOSTILE, Sketch, crowded_sketch

GRAPH_LEFT, GRAPH_WIDTH = 16, 1168


def read_boxes(path):
    """By name: the amount, the rectangles, and the label."""
    boxes = {}
    for group in ElementTree.parse(path).findall("{*}g"):
        name, amount = group.findtext("{*}title").split("\n")
        boxes[name] = amount, group.findall("{*}rect"), group.findtext("{*}text")
    return boxes


def notes(path):
    return [text.text for text in ElementTree.parse(path).findall("{*}text")]


def test_boxes_are_placed_and_coloured(tmp_path):
    path = (Sketch().add("main a:1 b@lib/db.py", 200, service="web").add("main a:2", 300)
            .add("main c@std/json.py [lock_wait]", 400).add("main", 100)
            .write(tmp_path / "graph.svg"))
    boxes = read_boxes(path)
    expected = {"all": (0, 0, 1, "c8"), "main (shop.py)": (1, 0, 1, "c0"),
                "a (shop.py)": (2, 0, 0.5, "c0"), "b (db.py)": (3, 0, 0.2, "c1"),
                "c (json.py)": (2, 0.5, 0.4, "c2"), "[lock wait]": (3, 0.5, 0.4, "c5")}
    assert set(boxes) == set(expected)
    for name, (depth, start, share, colour) in expected.items():
        _, [rect], label = boxes[name]
        assert [float(rect.get(key)) for key in ("y", "x", "width")] == pytest.approx(
            [62 + 17 * depth, GRAPH_LEFT + start * GRAPH_WIDTH, share * GRAPH_WIDTH - 1], abs=0.1)
        assert (rect.get("class"), label) == (colour, name)
    assert boxes["b (db.py)"][0] == "2.00 s (20.0%)"
    assert notes(path) == ["web", "cpu: 10.00 s in 10.0 s · 2023-11-14 22:13:20 UTC",
                           "application", "library", "standard library", "waiting", "other"]


def test_hostile_names_stay_text_inside_their_boxes(tmp_path):
    sketch = Sketch(HOSTILE[3], HOSTILE[3])
    for name in [*HOSTILE, "\x01\ufffe\uffff\u202e\n", "W" * 100_000]:
        sketch.add([(name, "", 0)], 1, service=name)
    path = sketch.write(tmp_path / "graph.svg")
    assert set(read_boxes(path)) == {"all", *HOSTILE, r"\x01\ufffe\uffff\u202e\x0a",
                                     "W" * 999 + "…"}
    assert {each.tag.split("}")[1] for each in ElementTree.parse(path).iter()} == {
        "svg", "style", "rect", "text", "g", "title"}
    with Browser() as browser:
        browser.open(path)
        margins = browser.evaluate("[...document.querySelectorAll('g text')].map(text => "
                                   "text.previousSibling.getBBox().width - text.getBBox().width)")
        assert len(margins) == 11 and min(margins) >= 3
        assert browser.problems == [] and browser.requests == [path.as_uri()]


def test_control_characters_in_a_files_title_are_escaped(tmp_path):
    strings = ["", "samples", "a\x1b[2J\u202eb"]
    (tmp_path / "in").write_bytes(wire.message(
        (1, wire.message((1, 1))), (2, wire.message((2, 1))), (1002, 2),
        *[(wire.STRING, text.encode()) for text in strings]))
    assert profiler.run("report", tmp_path / "in", "-o", tmp_path / "graph.svg").returncode == 0
    assert notes(tmp_path / "graph.svg")[0] == r"a\x1b[2J\u202eb"


def test_an_empty_profile(tmp_path):
    path = Sketch().write(tmp_path / "graph.svg")
    assert read_boxes(path) == {} and notes(path)[1].endswith("This profile has no samples.")


def test_boxes_too_thin_to_see_are_left_out(tmp_path):
    path = crowded_sketch(5000).write(tmp_path / "graph.svg")
    widths = [float(rect.get("width")) for rect in ElementTree.parse(path).findall("{*}g/{*}rect")]
    assert len(widths) > 100 and min(widths) >= 0.5


def test_a_comparison(tmp_path):
    old = Sketch(seconds=10).add("slow", 200).add("gone", 300).add("same", 100)
    new = Sketch(seconds=20).add("slow", 500).add("same", 200).add("fresh", 100)
    files = [old.write(tmp_path / "old.pprof"), new.write(tmp_path / "new.pprof")]
    assert profiler.run("diff", *files, "-o", tmp_path / "diff.svg").returncode == 0
    shown = {name.split()[0]: (amount, rects[-1].get("class"), rects[-1].get("opacity"))
             for name, (amount, rects, _) in read_boxes(tmp_path / "diff.svg").items()}
    assert shown == {"all": ("old 0.600 cores, new 0.400 cores (-33.3%)", "less", "0.67"),
                     "slow": ("old 0.200 cores, new 0.250 cores (+25.0%)", "more", "0.40"),
                     "gone": ("old 0.300 cores, new 0.000 cores (-100.0%)", "less", "1.00"),
                     "fresh": ("old 0.000 cores, new 0.050 cores", "more", "1.00"),
                     "same": ("old 0.100 cores, new 0.100 cores (+0.0%)", "same", None)}
    assert "Compared as cores used" in notes(tmp_path / "diff.svg")[1]
