"""`report` on made-up and recorded profiles, and on bad ones."""

import gzip
import os
import time
import zlib
from datetime import datetime, timedelta, timezone

import pytest

from support import made_up, pprof, wire
from support.made_up import START_NS, Tick
from support.needs import need_outside
from support.profiler import run
from support.reading import report

MS = 10**6
MAIL = (("service", "mail"), ("pid", "9"), ("tid", "9"))
TICKS = [Tick(100 * MS, "main|early", 2), Tick(400 * MS, "main|long", 20),
         Tick(800 * MS, "main|late", 3, MAIL)]
FOLDED = "main (a b/app.py:1);naïve🐍 (app.py:2) 3\nmain (a b/app.py:1);work (app.py:5) 12\n"


def leaves(*args):
    text = report("-f", "collapsed", "--group-by", "none", *args).stdout
    return {line.split(";")[-1].split()[0]: int(line.split()[-1]) for line in text.splitlines()}


def at(ms, zone=timezone.utc):
    return (datetime.fromtimestamp(START_NS // 10**9, zone)
            + timedelta(milliseconds=ms)).isoformat()


def respanned(source, path, start_ns, seconds):
    fields = [it for it in wire.load(source) if it[0] not in (9, 10, 1001)]
    path.write_bytes(wire.message(*fields, (9, start_ns), (10, seconds * 10**9)))
    return path


@pytest.fixture
def saved(tmp_path):
    return made_up.save(tmp_path / "in.pprof", TICKS)


@pytest.mark.pythons("debian")
def test_a_recording_reads_back_whole(lab, python):
    recording, _ = lab.record(lab.start(python, "bursts.py"), "--timeline", "-t",
                              "-o", lab.folder / "first.trace.json")
    again = lab.folder / "again.pb.gz"
    report(recording.pprof_path, "-o", again)
    folded = recording.pprof_path.with_name("out.folded")
    for source in [again, folded]:
        assert report(source, "-f", "collapsed").stdout == folded.read_text()
    assert (report(again, "-f", "chrometrace").stdout
            == (lab.folder / "first.trace.json").read_text())
    assert pprof.read(again) == pprof.read(recording.pprof_path)
    assert sum(it.count for it in pprof.read(again)) == recording.stats["samples"] > 0


def test_a_timeline_is_cut_exactly(saved, tmp_path):
    assert leaves(saved, "--since", at(500)) == {"long": 10, "late": 3}
    assert leaves(saved, "--until", at(450, timezone(timedelta(hours=-5.5)))) == {
        "early": 2, "long": 5}
    report(saved, "--since", at(300), "--until", at(800), "-o", tmp_path / "cut.pb.gz")
    assert [(it.count, it.seconds) for it in pprof.read(tmp_path / "cut.pb.gz")] == [(20, 0.2)]
    assert "in 0.5 s; cpu time 0.20 s, 0.40 cores" in report(tmp_path / "cut.pb.gz").stdout
    assert leaves(tmp_path / "cut.pb.gz", "--since", at(590)) == {"long": 1}


def test_dropped_times_count_as_earliest(tmp_path):
    path = made_up.save(tmp_path / "in.pprof", [Tick(None, "lost", 7), *TICKS])
    assert "lost" not in leaves(path, "--since", at(200))
    assert leaves(path, "--until", at(200)) == {"lost": 7, "early": 2}
    assert "7 samples have no time" in report(path, "-f", "speedscope").stderr


def test_without_a_timeline_spans_decide(saved, tmp_path):
    now = int(time.time())
    paths = [respanned(saved, tmp_path / f"{ago}.pprof", (now - ago) * 10**9, 60)
             for ago in (3600, 1200, 300)]
    assert "75 samples in 180.0 s" in report(*paths).stdout
    assert "50 samples in 60.0 s" in report(paths[0], paths[0]).stdout
    assert "25 samples in 60.0 s" in report(*paths, "--since", "10m").stdout
    assert "--timeline to cut exactly" in report(*paths, "--since", "270s").stderr
    assert "Choose one within" in report(*paths, "--since", "1m").stderr
    since, until = (f"{datetime.fromtimestamp(now + it, timezone(timedelta(hours=9))):%H:%M}"
                    for it in (-1800, 600))
    done = report(*paths, "--since", since, "--until", until, env={**os.environ, "TZ": "JST-9"})
    assert "50 samples in 120.0 s" in done.stdout


def test_what_lies_outside_the_range_has_no_say(saved, tmp_path):
    wall = made_up.save(tmp_path / "wall", TICKS, kind=("wall", "nanoseconds"), period=MS)
    earlier = respanned(wall, tmp_path / "earlier", START_NS - 10**11, 10)
    for paths in [(earlier, saved), (saved, earlier)]:
        assert leaves(*paths, "--since", at(500)) == {"long": 10, "late": 3}


def test_filters_and_groups(saved):
    assert leaves(saved, "--where", "service=mail") == {"late": 3}
    assert leaves(saved, "--where", "thread=") == {"late": 3}
    assert len(leaves(saved, "--where", "service=mail", "--where", "service=shop")) == 3
    assert leaves(saved, "--where", "service=mail", "--where", "pid=7") == {}
    assert leaves(saved, "--focus", "^l") == {"long": 20, "late": 3}
    assert leaves(saved, "--focus", r"^shop\.early$") == {"early": 2}
    assert leaves(saved, "--sample-type", "cpu", "--since", at(800)) == {"late": 30 * MS}
    assert "passes the filters" in report(saved, "--focus", "nothing").stderr
    assert report(saved, "-f", "raw").stdout.startswith("[service mail];main (shop.py:3);")
    regrouped = report(saved, "-f", "raw", "--group-by", "process", "-t", "--nolineno")
    assert regrouped.stdout.startswith(
        "[process 7];[thread 8 main];main (shop.py);early (shop.py) 2\n")


def test_unlike_profiles_merge_or_are_refused(saved, tmp_path):
    folded = tmp_path / "in.folded"
    folded.write_text("other 5\n")
    for paths in [(saved, folded), (folded, saved)]:
        assert leaves(*paths) == {"early": 2, "long": 20, "late": 3, "other": 5}
        assert "all profiles have are kept: samples/count." in report(*paths).stderr
    done = report(saved, made_up.save(tmp_path / "slow.pprof", TICKS, period=30 * MS))
    assert "cpu time 1.00 s" in done.stdout and "different rates" in done.stderr
    done = run("report", saved, made_up.save(tmp_path / "wall.pprof", TICKS,
                                             kind=("wall", "nanoseconds")))
    assert done.returncode == 1 and "wall.pprof: they measure different things" in done.stderr


def test_py_spys_groups_become_labels(tmp_path):
    path = tmp_path / "spy.txt"
    path.write_text('process 5:"python -c a;b = 1\nsecret";thread (6): Main;f (a.py:1) 4\n'
                    'process 5:"sh";process 7:"x\ny";thread (0x7F);g (a.py:2) 1\n 2\n')
    assert report(path, "-f", "raw").stdout == (
        "[no process];[no thread] 2\n[process 5];[thread 6 Main];f (a.py:1) 4\n"
        "[process 7];[thread 0x7F];g (a.py:2) 1\n")
    assert leaves(path, "--where", "thread=Main") == {"f": 4}


@pytest.mark.parametrize("data", [
    FOLDED.replace("\n", "\r\n").encode("utf-8-sig"), FOLDED.replace("\n", "\r").encode(),
    FOLDED.encode("utf-16"), ("\ufeff" + FOLDED).encode("utf-16-be"), FOLDED.strip().encode(),
    ("\n \n" + FOLDED.replace("\n", " \n\n")).encode(), FOLDED.replace(") ", ")\t").encode(),
    b"".join(gzip.compress(it.encode()) for it in FOLDED.splitlines(True)),
], ids=["bom-crlf", "cr", "utf-16", "utf-16-be", "no-newline", "blanks", "tabs", "gzip"])
def test_collapsed_as_people_save_it(tmp_path, data):
    (tmp_path / "in").write_bytes(data)
    assert report(tmp_path / "in", "-f", "collapsed").stdout == FOLDED


def bomb(_):
    packer = zlib.compressobj(1, wbits=31)
    return (packer.compress(bytes(1 << 20)) + packer.flush()) * 300


@pytest.mark.parametrize("damage, cause", [
    (lambda data: b"", "it is empty"),
    (lambda data: data[:-3], "cut short or corrupt at byte"),
    (lambda data: gzip.compress(data)[:-9], "gzip data is cut short"),
    (lambda data: gzip.compress(data)[:-8] + bytes(8), "gzip data is corrupt"),
    (bomb, "unpacks to more than 256 MiB"),
    (lambda data: data + data, "several profiles"),
    (lambda data: data + wire.message((1000, 2)), "format version 2"),
    (lambda data: data + wire.message((2, wire.message((1, 99)))), "a location that it does not"),
    (lambda data: data + wire.message((2, wire.message((2, 1)))), "one value for each"),
    (lambda data: data + wire.message((5, wire.message((1, 1)))), "the same id"),
    (lambda data: data + wire.message((5, wire.message((1, 50), (2, 999)))), "a string that"),
    (lambda data: bytes(8) + b"\3" + bytes(31), "legacy CPU format"),
    (lambda data: b"a;b 1\r\n\r\na;b\r\n", "line 3 does not end in a count: 'a;b'"),
    (lambda data: b'process 1:"a\nb" 1\nprocess 1:"a', "line 3 has a command line that does"),
    (lambda data: b"a;b 1\na;b 1.5\n", "line 2 has a count that is not a plain whole number"),
    (lambda data: b"a;b 99999999999999999999\n", "line 1 has a count beyond 64 bits"),
])
def test_bad_input_is_named(saved, tmp_path, damage, cause):
    bad, out = tmp_path / "bad.pb.gz", tmp_path / "out.pb.gz"
    bad.write_bytes(damage(saved.read_bytes()))
    for command in ["report", "diff"]:
        done = run(command, bad, saved, "-o", out)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
        assert f"cannot read {bad}: " in done.stderr and cause in done.stderr
        assert not out.exists()


@pytest.mark.parametrize("args, cause", [
    (["report"], "no input"), (["report", "-", "-"], "only once"),
    (["report", "a", "--where", "shop"], "service=shop"),
    (["report", "a", "--focus", "("], "POSIX"),
    (["report", "a", "--since", "1m", "--until", "2m"], "is not after"),
    *[(["report", "a", "--since", it], "not a time")
      for it in ["30", "24:00", "2026-02-30", "2026-01-01T10:00:00+1", "yesterday"]],
    (["diff", "a"], "OLD and NEW"), (["diff", "a", "b", "-f", "raw"], "cannot hold a difference"),
])
def test_wrong_usage(args, cause):
    done = run(*args)
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.parametrize("name", ["crlf", "utf16-be", "utf16-le"])
def test_speedscopes_collapsed_files(name):
    assert leaves(need_outside(f"folded/simple-{name}.txt")) == {"b": 5, "c": 5, "d": 4}


def test_a_real_legacy_profile_is_refused():
    done = run("report", need_outside("pprof/go.crc32.cpu"))
    assert done.returncode == 1 and "legacy CPU format" in done.stderr
