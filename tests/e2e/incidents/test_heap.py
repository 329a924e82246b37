"""One census, against the interpreter's own account of its objects."""

import re
from pathlib import Path

import pytest

from support import heaps, pprof
from support.browser import Browser
from support.frameworks import with_loops
from support.needs import need_python
from support.pythons import FIRST_RELEASES, MATRIX

N = 500  # as in hoard.py
# The build with musl lacks ctypes, which the workload needs.
COUNTED = [name for name, python in MATRIX.items()
           if python.version >= (3, 8) and not python.free_threaded and name != "musl"]
OFTEN = ("3.8", "debian", "3.12", "3.15")
FIRST = [name for name, python in FIRST_RELEASES.items()
         if python.version >= (3, 8) and not python.free_threaded]

# By class: the root that holds its instances, and a step on the way.
PATHS = {
    "Plain": ("__main__.PLAIN", "list[]"),
    "Slotted": ("__main__.SLOTTED", "dict[]"),
    "Queued": ("__main__.QUEUE", "deque[]"),
    "Grouped": ("__main__.GROUPS", "defaultdict[]"),
    "Filed": ("__main__.Registry.entries", "list[]"),
    "Cached": ("__main__.cached", "_lru_cache_wrapper[]"),
    "Enclosed": ("__main__.CLOSURE", "<locals>.seen"),
    "Defaulted": ("__main__.defaulted", "function.__defaults__"),
    "Bound": ("__main__.PARTIAL", "partial.args"),
    "Yielded": ("__main__.GENERATOR", "produce.<locals>.pending"),
    "Raised": ("__main__.ERROR", "fail.<locals>.evidence"),
    "PerThread": ("__main__.LOCAL", "dict[]"),
    "Shared": ("__main__.NEAR", "list[]"),
    "Local": ("[threads]", "rest.<locals>.held"),
    "Awaited": ("[task wait_forever]", "wait_forever.<locals>.payload"),
    "Garbage": ("[garbage cycles]", "[garbage cycles]"),
    "Leaked": ("[held from C]", "[held from C]"),
}


def check_census(lab, python, **options):
    child = lab.start(python, "hoard.py", **options)
    census = heaps.take(lab, "-p", child.pid)
    truth = child.turn()
    counts, sizes = heaps.by_type(census.counts), heaps.by_type(census.sizes)
    assert len(truth["classes"]) > 20
    assert {name: [counts[name], sizes[name]] for name in truth["classes"]} == truth["classes"]
    for holder, types in truth["holders"].items():
        found = heaps.by_type(census.sizes, f"__main__.{holder}")
        assert sum(found.values()) == pytest.approx(sum(row[1] for row in types.values()), rel=0.05)
        for name, (count, size) in types.items():
            if count >= N - 2:
                assert found[name] == pytest.approx(size, rel=0.05), (holder, name)
    for name, (root, step) in PATHS.items():
        [path] = census.paths_of(f"__main__.{name}")
        assert path[0] == root and any(frame.endswith(step) for frame in path), (name, path)
    assert census.paths_of("__main__.Link") == {("__main__.CHAIN",),
                                                ("__main__.CHAIN", "Link.following")}
    assert not any("s3cr3t" in frame for stack in census.sizes for frame in stack)
    assert "not followed" not in census.text
    return census


@pytest.mark.pythons(*OFTEN)
def test_a_census_equals_the_interpreters_own(lab, python):
    census = check_census(lab, python)
    assert heaps.by_type(census.counts, "[held from C]")["bytes"] >= N
    parts = [census.part(name) for name in (
        "objects", "overhead", "allocator", "native or unknown", "shared memory")]
    assert sum(parts) == pytest.approx(census.part("Resident"), rel=0.02)
    assert parts[0] > 2 * parts[3]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in COUNTED + FIRST if name not in OFTEN])
def test_every_other_build_is_counted_too(lab, name):
    check_census(lab, need_python(name))


@pytest.mark.slow
@pytest.mark.pythons("3.8", "3.14")
def test_a_census_needs_no_pools(lab, python):
    census = check_census(lab, python, env={"PYTHONMALLOC": "malloc"})
    assert census.part("allocator") == 0


@pytest.mark.pythons("3.7", "3.14t")
def test_a_build_that_cannot_be_counted_says_so(lab, python):
    result = lab.run("heap", "-p", lab.start(python, "spin.py").pid)
    assert (result.returncode, result.stdout) == (1, "")
    assert ("free-threaded" if python.free_threaded else "3.8 and later") in result.stderr


@pytest.mark.parametrize("name", ["debian", "3.14"])
def test_numpy_arrays_count_with_the_buffers_that_they_own(lab, name):
    script = lab.folder / "arrays.py"
    script.write_text("""if True:
        import sys, numpy
        from harness import pause
        OWNERS = [numpy.ones(shape, kind, order) for kind in ("f8", "i1", "U7") for order in "CF"
                  for shape in [1, 5000, (300, 1, 7), (1, 900), (0, 4)]]
        VIEWS = [numpy.ones(100_000)[::9].reshape(-1, 1)]
        TEXTS = numpy.array(["%099d" % i for i in range(1000)], object)
        pause()
        pause(owners=sum(map(sys.getsizeof, OWNERS)), texts=sum(map(sys.getsizeof, TEXTS)))
        """)
    child = lab.start(with_loops(name), script)
    census, truth = heaps.take(lab, "-p", child.pid), child.turn()
    sizes = {name: heaps.by_type(census.sizes, f"__main__.{name}")
             for name in ("OWNERS", "VIEWS", "TEXTS")}
    assert sizes["OWNERS"]["numpy.ndarray"] == pytest.approx(truth["owners"], rel=0.001)
    assert sizes["VIEWS"]["numpy.ndarray"] == pytest.approx(800_000, rel=0.001)
    assert sizes["TEXTS"]["str"] == truth["texts"]


@pytest.mark.pythons("3.12")
def test_two_censuses_of_a_resting_process_are_the_same(lab, python):
    child = lab.start(python, "hoard.py")
    assert heaps.take(lab, "-p", child.pid).sizes == heaps.take(lab, "-p", child.pid).sizes


def memory_of(pid):
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return {key: int(value) for key, value in
            re.findall(r"^(Rss|Anonymous|Private_Dirty): +(\d+)", text, re.M)}


@pytest.mark.pythons("3.12")
def test_untouched_pages_stay_untouched(lab, python):
    child = lab.spawn(python, heaps.SPACIOUS, "untouched")
    area = child.receive()
    census = heaps.take(lab, "-p", child.pid)
    assert heaps.present_pages(child.pid, area["start"], area["size"]) == 0
    assert f"changed meanwhile: {area['size'] // heaps.PAGE:,}," in census.text
    assert heaps.holders(census.text)[0][0] == "__main__.BLANK"
    assert census.part("not resident:") == pytest.approx(64 << 20, rel=0.05)
    assert census.part("objects") < census.part("Resident") < 64 << 20


@pytest.mark.pythons("3.8", "3.14")
def test_a_fork_goes_on_sharing_its_pages(lab, python):
    """It has not mapped the names of the built-in types either, which must still be read."""
    parent = lab.spawn(python, heaps.SPACIOUS, "forked")
    pid = parent.receive()["pid"]
    # Until the parent sleeps too, its writes leave the fork alone with a page.
    for process in pid, parent.pid:
        heaps.wait_until_reading(process)
    before = memory_of(pid)
    census = heaps.take(lab, "-p", pid)
    assert memory_of(pid) == before
    counts = heaps.by_type(census.counts, "__main__.ENTRIES")
    assert counts == {"list": 1, "__main__.Entry": 100_000, "str": 100_000}


@pytest.mark.pythons("3.13")
def test_a_damaged_heap_is_counted_as_far_as_it_goes(lab, python):
    census = heaps.take(lab, "-p", lab.start(python, heaps.SPACIOUS, "scribbled").pid)
    assert "References not followed" in census.text
    assert heaps.by_type(census.counts)["__main__.Entry"] >= 100_000


@pytest.mark.pythons("3.12")
def test_a_process_above_the_limit_is_refused(lab, python):
    pid = lab.start(python, heaps.SPACIOUS, "steps").pid
    result = lab.run("heap", "-p", pid, "-d", "1h", "--max-heap", "10MiB")
    assert (result.returncode, result.stdout) == (1, "")
    assert "above the limit of 10.0 MiB. Raise it with --max-heap" in result.stderr
    assert lab.run("heap", "-p", pid, "--max-heap", "1G").returncode == 0


@pytest.mark.pythons("3.12")
def test_saved_censuses_are_reported_compared_and_drawn(lab, python):
    child = lab.start(python, heaps.SPACIOUS, "steps")
    old = heaps.take(lab, "-p", child.pid)
    child.turn()
    new = heaps.take(lab, "-p", child.pid)
    assert lab.run("report", new.pprof).stdout == new.text
    assert "inuse_objects/count inuse_space/bytes" in pprof.raw(new.pprof)
    holder, row = heaps.holders(lab.run("diff", old.pprof, new.pprof).stdout)[0]
    assert holder == "__main__.ENTRIES" and row.startswith("+9.") and "__main__.Entry" in row
    page = lab.folder / "heap.html"
    assert lab.run("report", new.pprof, "-o", page).returncode == 0
    with Browser() as browser:
        browser.open(page)
        assert browser.texts("#title")[0].startswith("Heap of ")
        assert "free in Python's allocator" in browser.texts("#notice")[0]
        assert "inuse_space" in browser.texts("#summary")[0]
        assert "standard library" in browser.texts("#legend")[0]
        assert browser.problems == []
    assert "[package __main__]" in lab.run("report", new.pprof, "-f", "svg").stdout
    mine = heaps.parse_folded(lab.run("report", new.pprof, "--my-code", "-f", "collapsed").stdout)
    roots = {stack[0] for stack in mine}
    assert {"__main__.ENTRIES", "[os]"} <= roots and "os.environ" not in roots
    assert sum(mine.values()) == sum(new.sizes.values())
