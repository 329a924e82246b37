"""`report` and `diff` on the files that other profilers write, made by those profilers."""

import json
import marshal
import re
import subprocess
from collections import Counter

import pytest

from support.folded import Frame, Stacks
from support.needs import need_peer, need_python
from support.paths import AUSTIN, DDTRACE_PYTHON, PY_SPY, WORKLOADS
from support.processes import TIMEOUT_S, arguments
from support.profiler import run
from support.reading import report, stacks_of, tables

CHECKOUT = WORKLOADS / "checkout.py"
ROUNDS = 500


def call(*argv, **options):
    return subprocess.run(arguments(argv), check=True, capture_output=True, text=True,
                          timeout=TIMEOUT_S, **options).stdout


def has_both(path):
    return all(name in path.read_bytes() for name in (b"total", b"tax"))


def watch(lab, python, path, command):
    """Runs `command(pid, seconds)` on a busy process, and returns its PID.

    Under load a short look may fail or miss a function, and is then repeated at greater length.
    """
    with lab.start(need_python(python), CHECKOUT, -1, "ready") as child:
        for seconds in (1, 3, 10):
            done = subprocess.run(arguments(command(child.pid, seconds)), capture_output=True,
                                  timeout=TIMEOUT_S)
            if path.exists() and has_both(path):
                return child.pid
    raise AssertionError(f"saw too little: {done}")


def py_spy(lab, name, *flags):
    """Returns the file and the PID."""
    path = lab.folder / name
    return path, watch(lab, "debian", path, lambda pid, seconds: [
        need_peer(PY_SPY), "record", "-p", pid, "-d", seconds, "-o", path, *flags])


def sampling(lab, name, *flags):
    path = lab.folder / name
    watch(lab, "3.15", path, lambda pid, seconds: [
        need_python("3.15"), "-m", "profiling.sampling", "attach", "--blocking", "-r", 200,
        "-d", seconds, "-o", path, *flags, pid])
    return path


def austin(lab, name, *flags):
    path = lab.folder / name
    watch(lab, "3.12", path, lambda pid, seconds: [
        need_peer(AUSTIN), "-p", pid, "-i", "5ms", "-t", "60s", "-x", seconds, "-o", path, *flags])
    return path


def ours(lab, *flags):
    path = lab.folder / "ours.pb.gz"
    done = lab.run("record", "-r", 1999, "-o", path, *flags, "--", need_python("debian"), CHECKOUT,
                   ROUNDS)
    assert done.returncode == 0, done.stderr
    return path


def changes(*args):
    return json.loads(run("diff", "--json", *args).stdout)


def own(rows, name):
    return sum(row["own"] for row in rows if row["qualname"] == name)


def test_profiling_sampling(lab):
    path = sampling(lab, "stacks.txt", "--collapsed")
    text = path.read_text()
    thread = Frame(f"[thread {re.match(r'tid:([0-9]+)', text)[1]}]")
    counts = re.findall(r"checkout\.py:Cart\.total:9 (\d+)$", text, re.M)
    found = stacks_of(path).where(lambda it: it[-1] == Frame("Cart.total", "checkout.py", 9))
    assert found.total() == sum(map(int, counts)) > 0
    assert {stack[0] for stack in found} == {thread}

    moved = lab.folder / "moved.txt"
    moved.write_text(re.sub(r"^tid:", "tid:9", text, flags=re.M).replace(":9 ", ":10 "))
    assert "No function changed" in run("diff", path, moved).stdout


@pytest.mark.parametrize("flags, kind", [
    (["-f", "-g"], "wall"), pytest.param([], "wall", marks=pytest.mark.slow),
    pytest.param(["-s"], "cpu", marks=pytest.mark.slow)])
def test_austin(lab, flags, kind):
    path = austin(lab, "austin.txt", *flags)
    samples = re.findall(r"^P(\d+);T\d+:(\d+)(.*) (\d+)", path.read_text(), re.M)
    found = tables(path)
    assert (found["type"], found["unit"], found["samples"]) == (kind, "nanoseconds", len(samples))
    assert found["total"] == 1000 * sum(int(it[3]) for it in samples)
    assert found["duration_ns"] == 1000 * int(re.search(r"# duration: (\d+)", path.read_text())[1])
    assert own(found["functions"], "Cart.total") == 1000 * sum(
        int(it[3]) for it in samples if re.search(r":Cart\.total:\d+(;:GC:)?$", it[2])) > 0
    assert {stack[:2] for stack in stacks_of(path)} == {
        (Frame(f"[process {it[0]}]"), Frame(f"[thread {it[1]}]")) for it in samples}


def test_py_spys_raw_file_against_ours(lab):
    theirs, _ = py_spy(lab, "raw.txt", "-f", "raw")
    mine = ours(lab)
    for pair in [(theirs, mine), (mine, theirs)]:
        found = changes(*pair)
        row, = (it for it in found["functions"] if it["qualname"].endswith("total"))
        assert row["qualname"] == "total" and min(row["own"]["old"], row["own"]["new"]) > 0
        assert found["groups"] == []
    assert "One side names no classes" in run("diff", theirs, mine).stdout
    assert "in different formats" in run("diff", theirs, mine, "-o", lab.folder / "a.pprof").stderr


def test_two_runs_of_py_spy_share_their_threads(lab):
    old, _ = py_spy(lab, "old.txt", "-f", "raw", "-t", "-s")
    new = lab.folder / "new.txt"
    new.write_text(re.sub(r"(process |thread \()", r"\g<1>9", old.read_text()))
    group, = changes(old, new)["groups"]
    assert (group["group"], group["total"]["old"]) == ("[thread MainThread]", group["total"]["new"])
    assert "no PID is in both" in run("diff", old, new, "--group-by", "process").stderr


def test_py_spys_speedscope(lab):
    path, pid = py_spy(lab, "profile.json", "-f", "speedscope", "-s")
    document = json.loads(path.read_text())
    leaves = Counter(document["shared"]["frames"][stack[-1]]["name"]
                     for stack in document["profiles"][0]["samples"])
    found = tables(path, "--where", "thread=MainThread", "--where", f"pid={pid}")
    assert (found["samples"], found["total"]) == (leaves.total(), leaves.total() * 10**7)
    assert own(found["functions"], "total") == leaves["total"] * 10**7 > 0
    assert "ready" not in report(path, "-f", "raw").stdout, "a command line was kept"


def test_our_speedscope_reads_like_our_pprof(lab):
    path = lab.folder / "ours.speedscope.json"
    whole = ours(lab, "-t", "-o", path)
    for flags in [["-f", "raw"], ["-f", "raw", "--group-by", "thread", "--sample-type", "cpu"]]:
        assert (report(path, "--full-filenames", *flags).stdout
                == report(whole, "--full-filenames", *flags).stdout != "")
    assert report(path).stdout.split("\n")[0] == report(whole).stdout.split("\n")[0]
    assert "No function changed" in run("diff", path, whole).stdout


@pytest.mark.pythons("2.7", "3.15", rest="slow")
def test_cprofile(tmp_path, python):
    path = tmp_path / "out.prof"
    call(python, "-m", "cProfile", "-o", path, CHECKOUT, 40)
    entries = json.loads(call(python, "-c", "import json, marshal, sys; print(json.dumps("
                              "[k + v[:4] for k, v in marshal.load(open(sys.argv[1], 'rb')).items()"
                              "]))", path))
    found = tables(path)
    assert found["total"] == pytest.approx(1e9 * sum(it[5] for it in entries), abs=100)
    for file, line, name, _, _, own_s, total_s in entries:
        if name in ("main", "total", "tax") and file == str(CHECKOUT):
            row, = (it for it in found["lines"] if (it["qualname"], it["line"]) == (name, line))
            assert row["own"] == pytest.approx(1e9 * own_s, abs=2)
            assert row["total"] == pytest.approx(1e9 * total_s, abs=found["total"] / 1000)
    done = report(path, "-f", "raw")
    assert "stacks are estimated" in done.stderr
    calls = Stacks.parse(done.stdout).where(lambda stack: stack[-1].name == "tax")
    assert calls.total() == 40 and {stack[-2].name for stack in calls} == {"main"}


def test_the_pure_python_profiler(tmp_path):
    python, path = need_python("debian"), tmp_path / "out.prof"
    call(python, "-Bc", f"import checkout, profile; profile.run('checkout.main(40)', '{path}')",
         cwd=WORKLOADS)
    assert stacks_of(path).where(lambda it: [frame.name for frame in it[-2:]] == ["main", "tax"]
                                 ).total() == 40
    # As a program it saves a code object among the names.
    call(python, "-m", "profile", "-o", path, CHECKOUT, 1)
    assert "python -m profile" in run("report", path).stderr


def test_imports_under_cprofile_leave_the_scripts_total_whole(tmp_path):
    (tmp_path / "job.py").write_text("def load():\n    import json, decimal, email.parser\nload()")
    call(need_python("debian"), "-m", "cProfile", "-o", "out.prof", "job.py", cwd=tmp_path)
    row, = (it for it in tables(tmp_path / "out.prof")["functions"]
            if (it["qualname"], it["filename"]) == ("load", "job.py"))
    whole = marshal.loads((tmp_path / "out.prof").read_bytes())
    assert row["total"] == pytest.approx(1e9 * whole["job.py", 1, "load"][3], rel=0.05)


@pytest.mark.slow
def test_the_pstats_of_profiling_sampling(lab):
    path = sampling(lab, "out.pstats")
    entries = {key: value for key, value in marshal.loads(path.read_bytes()).items() if key[1:]}
    found = tables(path)
    assert found["samples"] == sum(value[0] for value in entries.values()) > 0
    assert own(found["functions"], "Cart.total") == pytest.approx(
        1e9 * sum(value[2] for key, value in entries.items() if key[2] == "Cart.total"), abs=10)


def test_zstd(lab):
    saved, packed = ours(lab), lab.folder / "packed"
    call(need_python("3.14"), "-c", """if True:
        import gzip, sys
        from compression.zstd import compress
        saved = open(sys.argv[1], "rb").read()
        plain = gzip.decompress(saved)
        for ending, data in [(".1", compress(plain)), (".2", compress(saved)),
                             (".3", compress(plain[:99]) + compress(plain[99:])),
                             (".cut", compress(plain)[:-5]), (".bomb", compress(bytes(300 << 20)))]:
            open(sys.argv[2] + ending, "wb").write(data)""", saved, packed)
    for ending in "123":
        assert stacks_of(f"{packed}.{ending}") == stacks_of(saved)
    assert run("diff", f"{packed}.1", saved, "-o", lab.folder / "delta.pprof").returncode == 0
    assert not stacks_of(lab.folder / "delta.pprof")
    assert "its zstd data is cut short" in run("report", f"{packed}.cut").stderr
    assert "Unpack it with `zstd -dc`" in run("report", f"{packed}.bomb").stderr


@pytest.mark.slow
def test_binary_formats_are_named(lab):
    path = sampling(lab, "sampling.bin", "--binary")
    assert "profiling.sampling replay --collapsed" in run("report", path).stderr
    assert "mojo2austin" in run("report", austin(lab, "austin.mojo", "-b")).stderr


@pytest.mark.slow
def test_ddtrace(host):
    python = need_peer(DDTRACE_PYTHON, "make first-pythons")
    script = ("import checkout, ddtrace.profiling as it; profiler = it.Profiler(); "
              "profiler.start(); checkout.main(3000); profiler.stop()")
    assert host.spawn(python, "-c", script, env={
        "DD_PROFILING_OUTPUT_PPROF": host.folder / "dd", "DD_REMOTE_CONFIGURATION_ENABLED": "0",
        "DD_INSTRUMENTATION_TELEMETRY_ENABLED": "0"}).wait() == 0
    path, = host.folder.glob("dd.*")
    found = tables(path)
    assert (found["type"], found["functions"][0]["qualname"]) == ("cpu-time", "total")
    assert re.search("chooses one of the others: .*wall-time", report(path).stderr)
