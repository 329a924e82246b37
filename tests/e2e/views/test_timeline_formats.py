"""speedscope, Chrome traces, Sentry chunks and OTLP, from profiles whose every time is known."""

import base64
import json
import random
import subprocess
from collections import Counter, defaultdict
from itertools import zip_longest

import pytest

from support import otlp, profiler, timelines, wire
from support.browser import Browser
from support.made_up import PERIOD_NS, START_NS, Tick, save, span
from support.needs import need_outside
from support.paths import TOOLS
from support.processes import wait_until
from support.timelines import Span

MS = 10**6
HOSTILE = '</script><img src=x onerror=alert(1)>"\\\n\x1b[2J\u2028\u202e\U0001f40d'
FORMATS = ["speedscope", "chrometrace", "sentry", "otlp"]


@pytest.fixture
def convert(tmp_path):
    def convert(ticks, format, status=0, **options):
        """Returns the output, or the message of a failure."""
        out = tmp_path / "out"
        out.unlink(missing_ok=True)
        done = profiler.run("report", save(tmp_path / "in.pprof", ticks, **options), "-f", format,
                            "-o", out, "--group-by", "none")
        assert done.returncode == status, done.stderr
        assert out.exists() == (status == 0)
        return done.stderr if status else out.read_bytes()

    return convert


@pytest.fixture(scope="module", params=["our schema", "official schema"])
def reader(request):
    return otlp.Reader(official=request.param == "official schema")


def thread(tid, pid=7, **more):
    return (("service", "shop"), ("pid", str(pid)), ("tid", str(tid)), *more.items())


def random_ticks(seed, count=400):
    """Returns ticks in no order, and each thread's spans. They last for minutes, and one thread's
    ticks differ in their labels."""
    chance = random.Random(seed)
    ticks, spans, clocks = [], defaultdict(list), Counter()
    for _ in range(count):
        tid = chance.choice([8, 9, 10])
        stack = "|".join(chance.choices(["a", "b", HOSTILE], k=chance.randint(1, 4)))
        start = clocks[tid] + chance.choice([0, 0, 0, 6 * MS, 10 * MS, 3000 * MS]) * bool(ticks)
        periods = chance.choices([1, 3, 15000], [80, 19, 1])[0]
        request = [{}, {"endpoint": "/a", **span(1, 1)}, {"endpoint": "/a", **span(1, 2)},
                   {"endpoint": "job", "tenant": HOSTILE}][len(ticks) % 4]
        ticks.append(Tick(start, stack, periods, thread(tid, pid=7 + tid // 10, **request)))
        clocks[tid] = start + periods * PERIOD_NS
        timelines.extend(spans[tid], start, clocks[tid], tuple(stack.split("|")))
    chance.shuffle(ticks)
    return ticks, spans


def spans_by_tid(format, data):
    if format == "speedscope":
        return {int(name.rpartition("(")[2][:-1]): spans
                for name, spans in timelines.speedscope(data).items()}
    if format == "chrometrace":
        return {tid: spans for (_, tid), spans in timelines.chrometrace(data).items()}
    return {int(tid): [Span(start - START_NS, end - START_NS, stack) for start, end, stack in spans]
            for tid, spans in timelines.sentry(data.splitlines()).items()}


def split(path, encoding, max_bytes):
    data = subprocess.check_output([TOOLS / "split_profile", path, encoding, str(max_bytes)])
    pieces = wire.sized_pieces(data)
    assert all(len(it) <= max_bytes for it in pieces)
    return pieces


def events(samples):
    return sorted((time - START_NS, "|".join(name[5:] for name, *_ in it.stack), value,
                   it.attributes["thread.id"]) for it in samples
                  for time, value in zip_longest(it.times, it.values, fillvalue=1))


def events_of(ticks):
    return sorted((*tick[:3], int(dict(tick.labels)["tid"])) for tick in ticks)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("format", FORMATS[:3])
def test_every_span_comes_back_and_no_gap_is_charged(convert, format, seed):
    ticks, spans = random_ticks(seed)
    assert spans_by_tid(format, convert(ticks, format)) == spans


@pytest.mark.parametrize("format", ["chrometrace", "sentry"])
def test_jitter_is_neither_a_gap_nor_an_overlap(convert, format):
    ticks = [Tick(0, "a"), Tick(12 * MS, "b"), Tick(15 * MS, "c"), Tick(15 * MS, "d")]
    assert spans_by_tid(format, convert(ticks, format))[8] == [
        (0, 12 * MS, ("a",)), (12 * MS, 15 * MS, ("b",)), (15 * MS, 25 * MS, ("d",))]


def test_speedscope_keeps_the_totals_of_crowded_and_dropped_ticks(convert):
    ticks = [Tick(None, "old", 5), Tick(None, "a"), Tick(0, "a"), Tick(MS, "b"), Tick(2 * MS, "a")]
    assert timelines.speedscope(convert(ticks, "speedscope"))["main (8)"] == [
        (0, 50 * MS, ("old",)), (50 * MS, 70 * MS, ("a",)), (70 * MS, 80 * MS, ("b",)),
        (80 * MS, 90 * MS, ("a",))]


@pytest.mark.parametrize("format", ["chrometrace", "sentry"])
def test_threads_of_two_hosts_stay_apart(convert, format):
    ticks = [Tick(0, "a", 1, thread(8, node="x")), Tick(0, "b", 1, thread(8, node="y")),
             Tick(0, "c", 1, ()), Tick(0, "d", 1, thread(2**40))]
    found = spans_by_tid(format, convert(ticks, format))
    assert sorted(found.values()) == [[(0, PERIOD_NS, (name,))] for name in "abcd"]
    assert 8 in found


def test_sentry_gets_a_sample_for_each_period_of_a_wait(convert):
    """Each second has 200 ms of work, and one sleep. The 130 s make three chunks."""
    ticks = [it for second in range(0, 130_000 * MS, 1000 * MS)
             for it in [*(Tick(second + step * PERIOD_NS, "work") for step in range(20)),
                        Tick(second + 200 * MS, "sleep", 80)]]
    ticks.append(Tick(0, "idle", 13_000, thread(9)))
    assert timelines.sentry_counts(convert(ticks, "sentry").splitlines()) == {
        "work": 2600, "sleep": 10_400, "idle": 13_000}


def test_sentry_leaves_a_negative_line_out(convert):
    data = convert([Tick(0, "a")], "sentry", line=-1)
    assert timelines.sentry([data])
    assert json.loads(data)["profile"]["frames"] == [
        {"function": "a", "module": "shop", "abs_path": "/srv/shop.py", "filename": "shop.py",
         "in_app": True}]


@pytest.mark.parametrize("format, ticks, options, cause", [
    ("chrometrace", [Tick(None, "a")], {}, "Record with --timeline"),
    ("sentry", [Tick(None, "a")], {}, "Record with --timeline"),
    ("chrometrace", [Tick(0, "a")], {"kind": ("io", "bytes")}, "not spans of time"),
    ("sentry", [Tick(0, "a")], {"kind": ("io", "bytes")}, "not spans of time"),
    ("sentry", [Tick(0, "a", 2**32 - 1)], {}, "31 days"),
    ("sentry", [Tick(0, "a", 6 * 10**6, thread(it)) for it in [8, 9]], {}, "over 10 million"),
    ("speedscope", [Tick(None, "a", -1)], {}, "negative"),
])
def test_a_format_says_why_it_cannot_hold_a_profile(convert, format, ticks, options, cause):
    assert cause in convert(ticks, format, status=1, **options)


def test_bytes_are_shared_among_ticks_without_loss(convert, reader):
    ticks = [Tick(0, "a"), Tick(900 * MS, "a"), Tick(950 * MS, "a"), Tick(None, "a")]
    options = {"kind": ("io", "bytes"), "period": 1, "each": 2.5}
    data = convert(ticks, "speedscope", **options)
    assert json.loads(data)["profiles"][0]["unit"] == "bytes"
    assert timelines.speedscope(data)["main (8)"] == [(0, 10, ("a",))]
    assert [(it.type, it.values, len(it.times))
            for it in reader.read(convert(ticks, "otlp", **options))] == [
        ("io/bytes", [2, 3, 2], 3), ("io/bytes", [3], 0)]


def test_an_empty_profile_is_valid(convert, reader):
    assert not timelines.speedscope(convert([], "speedscope"))
    assert not timelines.chrometrace(convert([], "chrometrace"))
    assert json.loads(convert([], "sentry"))["profile"]["samples"] == []
    assert reader.read(convert([], "otlp")) == []


def test_otlp_has_every_tick(convert, reader):
    ticks, _ = random_ticks(0)
    samples = reader.read(convert(ticks, "otlp"))
    assert events(samples) == events_of(ticks)
    assert {(it.resource["process.pid"], it.attributes["thread.id"]) for it in samples} == {
        (7, 8), (7, 9), (8, 10)}


def test_otlp_names_labels_by_convention(convert, reader):
    labels = thread(8, thread="main", pod="shop-0", namespace="prod", node="n1", container="web",
                    container_id="ab12", python="3.13.1", team="cart", pod_uid="1-2")
    sample, = reader.read(convert([Tick(5, "a|b", 1, labels)], "otlp"))
    assert sample == (
        "samples/count",
        {"service.name": "shop", "process.pid": 7, "k8s.pod.name": "shop-0", "host.name": "n1",
         "k8s.namespace.name": "prod", "container.name": "web", "container.id": "ab12",
         "process.runtime.version": "3.13.1", "k8s.node.name": "n1", "k8s.container.name": "web",
         "k8s.pod.uid": "1-2"},
        {"thread.id": 8, "thread.name": "main", "team": "cart"},
        (("shop.a", "/srv/shop.py", 3, "cpython"), ("shop.b", "/srv/shop.py", 3, "cpython")),
        [], [START_NS + 5], None)


@pytest.mark.parametrize("labels, names", [
    ({"node": "n1", "container": "web"}, set()),
    ({"pod": "a", "container": "0123456789ab", "container_id": "0123456789abcdef"}, {"pod.name"}),
    ({"pod": "a", "container": "db", "container_id": "db01"}, {"pod.name", "container.name"}),
    ({"pod": "a", "node": "n1", "k8s.node.name": "mine"}, {"pod.name"})])
def test_otlp_gives_no_kubernetes_name_that_it_does_not_know(convert, labels, names):
    sample, = otlp.Reader().read(convert([Tick(5, "a", 1, thread(8, **labels))], "otlp"))
    assert {key[4:] for key in sample.resource if key.startswith("k8s.")} == names


def test_otlp_gives_totals_without_times(convert, reader):
    sample, = reader.read(convert([Tick(None, "a", 4)], "otlp", kind=("wall", "nanoseconds")))
    assert (sample.type, sample.values, sample.times) == ("wall/nanoseconds", [4 * PERIOD_NS], [])


def test_pieces_fit_and_hold_everything(tmp_path):
    ticks, spans = random_ticks(5)
    path = save(tmp_path / "in.pprof", ticks)
    chunks = split(path, "sentry", 1500)
    assert len(chunks) > len(split(path, "sentry", 50 << 20))
    assert spans_by_tid("sentry", b"\n".join(chunks)) == spans
    assert (json.loads(chunks[0])["release"], json.loads(chunks[0])["environment"]) == (
        "shop@1.2", "staging")

    reader = otlp.Reader()
    requests = split(path, "otlp", 1500)
    assert len(requests) > 3
    assert events(it for data in requests for it in reader.read(data)) == events_of(ticks)
    totals = [it for data in split(path, "otlp-totals", 1500) for it in reader.read(data)]
    assert not any(it.times for it in totals)
    assert sum(it.total() for it in totals) == sum(tick.count for tick in ticks)


def test_many_threads_at_one_moment_are_split_too(tmp_path):
    path = save(tmp_path / "in.pprof", [Tick(0, "a", 1, thread(tid)) for tid in range(1, 41)])
    assert spans_by_tid("sentry", b"\n".join(split(path, "sentry", 1500))) == {
        tid: [(0, PERIOD_NS, ("a",))] for tid in range(1, 41)}


@pytest.mark.parametrize("encoding", ["sentry", "otlp"])
def test_a_sample_beyond_the_limit_is_an_error(tmp_path, encoding, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        split(save(tmp_path / "in.pprof", [Tick(0, "a" * 2000)]), encoding, 1500)
    assert "Message too long" in capfd.readouterr().err


@pytest.mark.parametrize("ticks", [random_ticks(0)[0], [Tick(None, "a")], []],
                         ids=["times", "totals", "empty"])
def test_speedscope_schema(convert, ticks):
    schema = need_outside("speedscope/dist/release/file-format-schema.json")
    jsonschema = pytest.importorskip("jsonschema")
    jsonschema.validate(json.loads(convert(ticks, "speedscope")), json.loads(schema.read_text()))


@pytest.mark.parametrize("format", ["speedscope", "chrometrace"])
def test_speedscope_page_shows_the_times(convert, tmp_path, format):
    page = need_outside("speedscope/dist/release/index.html")
    data = convert([Tick(0, "main|work", 30), Tick(5000 * MS, f"main|{HOSTILE}", 10)], format)
    script = tmp_path / "load.js"
    encoded = base64.b64encode(data).decode()
    script.write_text(f"speedscope.loadFileFromBase64('a.json', '{encoded}')")
    with Browser() as browser:
        browser.open(f"{page.as_uri()}#localProfilePath={script}&view=sandwich")
        wait_until(lambda: any("work" in row for row in browser.texts("tr")), "the table")
        rows = [" ".join(row.split()) for row in browser.texts("tr")]
        assert not browser.evaluate("document.querySelector('img[src=x]') !== null")
    assert rows[1].startswith("300.00ms (75%) 300.00ms (75%) work"), rows
    assert rows[2].startswith("100.00ms (25%) 100.00ms (25%) </script><img"), rows
    assert rows[3].startswith("400.00ms (100%) 0.00ns (<0.01%) main"), rows
