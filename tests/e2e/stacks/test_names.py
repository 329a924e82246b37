"""Functions, modules, paths and threads have their true names, whatever those hold."""

import gzip
import json

import pytest

from support import pprof
from support.folded import Frame, code_frames
from support.paths import WORKLOADS
from support.pythons import FAMILIES
from support.truth import assert_found, assert_seconds, matching

CART = """
from harness import work
class Cart(object):
    def total(self):
        return work(0.05)
def run():
    return [Cart().total()]
"""


def callers_of_work(stacks):
    frames = (code_frames(stack) for stack in stacks.through("work"))
    return {stack[[frame.name for frame in stack].index("work") - 1] for stack in frames}


def record_names(lab, python, rows, *flags):
    """Rows are (function, file, blank lines before it)."""
    wanted = [(name, file.encode(errors="surrogateescape").decode("latin-1"), blank_lines)
              for name, file, blank_lines in rows]
    recording, report = lab.profile(python, "names.py", json.dumps(wanted), flags=flags)
    assert_seconds(recording, recording.stacks.through("work"), sum(report["seconds"]), "work")
    return recording


@pytest.mark.often("2.7", "3.8", "3.10", "3.14")
def test_methods_are_named_after_the_class_that_defines_them(lab, python):
    recording, report = lab.profile(python, "methods.py")
    for allowed, truth in report["cases"]:
        stacks = matching(recording.stacks, truth)
        assert_seconds(recording, stacks, truth["seconds"], allowed)
        assert {frame.name for frame in callers_of_work(stacks)} <= set(allowed)


@pytest.mark.pythons(*FAMILIES, rest="slow")
def test_names_in_every_width_of_unicode(lab, python):
    words = ["plain", "größe", "計算", "𠮷野家"]
    recording = record_names(lab, python, [(word, f"/srv/{word}.py", 0) for word in words],
                             "--full-filenames")
    assert callers_of_work(recording.stacks) == {Frame(word, f"/srv/{word}.py", 2)
                                                 for word in words}


@pytest.mark.pythons("2.7", "3.8", "3.14")
def test_names_of_1000_characters(lab, python):
    """They differ only at the end, and the wide one takes 4,000 bytes."""
    rows = [("n" * 999 + "a", "/long.py", 0), ("n" * 999 + "b", "/long.py", 0),
            ("𠮷" * 1000, "/long.py", 0), ("far", "/folder" * 300 + "/far.py", 0)]
    recording = record_names(lab, python, rows, "--full-filenames")
    assert callers_of_work(recording.stacks) == {Frame(name, file, 2) for name, file, _ in rows}


@pytest.mark.pythons("2.7", "3.8", "3.14")
def test_hostile_names_break_no_output(lab, python):
    rows = [("a;b", "/semi;colon.py", 0), ("two\nlines 7", "/new\nline.py", 0),
            ("\x1b[31mred", "/\x1b]0;title\x07.py", 0), ("latin", "/caf\udce9.py", 0)]
    summary = lab.folder / "out.txt"
    recording = record_names(lab, python, rows, "-o", summary)

    callers = callers_of_work(recording.stacks)
    assert {frame.name for frame in callers} == {
        r"a\x3bb", r"two\x0alines 7", r"\x1b[31mred", "latin"}
    assert {frame.line for frame in callers} == {2}
    for text in [summary.read_bytes().decode("utf-8"), recording.stderr]:
        assert all(line.isprintable() for line in text.split("\n"))
    assert b"two\nlines 7" in gzip.decompress(recording.pprof_path.read_bytes())
    assert "caf" in pprof.raw(recording.pprof_path)


@pytest.mark.pythons(*FAMILIES, rest="slow")
def test_module_and_paths(lab, python):
    package = lab.folder / "site" / "shop" / "orders"
    package.mkdir(parents=True)
    for path in [package / "__init__.py", package.parent / "__init__.py"]:
        path.touch()
    (package / "cart.py").write_text(CART)
    # In older versions, a relative entry in sys.path gives a relative co_filename.
    recording, report = lab.profile(python, "importer.py", "site", "shop.orders.cart",
                                    cwd=lab.folder)

    assert_found(recording, *report["truths"])
    assert callers_of_work(recording.stacks) == {Frame("Cart.total", "shop/orders/cart.py", 5)}
    working = {sample.stack[:4] for sample in pprof.read(recording.pprof_path)
               if sample.through("harness.work")}
    assert {stack[2:] for stack in working} == {(
        ("shop.orders.cart.run", str(package / "cart.py"), 7),
        ("shop.orders.cart.Cart.total", str(package / "cart.py"), 5))}
    assert {stack[1][:2] for stack in working} == {
        ("__main__.main", str(WORKLOADS / "importer.py"))}


@pytest.mark.pythons("2.7", "3.8", "3.10", "debian", "3.14", rest="slow")
def test_lines_of_a_70000_line_module(lab, python):
    """Its line table is larger than what the kernel copies."""
    filler = "v = 1\n" * 34_999
    call = "truths.append(work(0.1))\n"
    (lab.folder / "huge.py").write_text(
        "from harness import work; truths = []\n" + call + filler + call + filler + call)
    recording, report = lab.profile(python, "importer.py", lab.folder, "huge")
    assert [truth["stack"][-1][2] for truth in report["truths"]] == [2, 35_002, 70_002]
    assert_found(recording, *report["truths"])


@pytest.mark.often("3.8", "3.14")
@pytest.mark.pythons(*FAMILIES, rest="slow")
def test_thread_names_are_labels(lab, python):
    recording, report = lab.profile(python, "threads.py", "python", flags=["--threads"])
    for name, truth in report["truths"].items():
        roots = {stack[0].name for stack in matching(recording.stacks, truth)}
        assert [root.split(" ", 2)[2] for root in roots] == [f"{name}]"]
    assert {sample.labels["thread"] for sample in pprof.read(recording.pprof_path)
            if sample.through("harness.work")} == set(report["truths"])


@pytest.mark.pythons("3.8", "3.10", "3.12", "3.14", *(
    pytest.param(name, marks=pytest.mark.slow)
    for name in ("3.9", "3.11", "3.13", "3.14t", "3.15")))
def test_generated_methods_are_named_after_their_class(lab, python):
    """The two classes' methods have equal code. A decorator hides `__repr__` from the kernel."""
    child = lab.start(python, "records.py")
    recording, report = lab.record(child)
    for name, seconds in report["seconds"].items():
        assert_seconds(recording, recording.stacks.through(name).through("burn"), seconds, name)
    assert "__create_fn__" not in str(recording.stacks)
    child.turn()
    assert "Invoice.__init__ (" in lab.run("dump", "-p", child.pid).stdout
