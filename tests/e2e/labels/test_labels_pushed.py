"""The series that Pyroscope makes of endpoints, spans and variables, from made-up windows."""

import subprocess
from collections import Counter

import pytest

from support import made_up, receivers, wire
from support.made_up import START_NS, Tick, span
from support.paths import TOOLS

PROCESS = {"service": "shop", "pid": "7", "tid": "8"}
IN_KUBERNETES = {**PROCESS, **dict.fromkeys(
    ["python", "node", "namespace", "workload", "workload_kind", "pod", "container"], "x")}
MINUTE_NS = 60 * 10**9
SERVERS = pytest.mark.parametrize("version", [(1, 21), (2, 1)], ids=["1.21", "2.1"])


@pytest.fixture
def push(tmp_path):
    def push(windows, *labels, process=PROCESS):
        """`windows` has the labels of each sample, by the minute. Gives requests and the log."""
        paths = [made_up.save(tmp_path / f"{minute}.pprof",
                              [Tick(None, "work", 1, tuple({**process, **it}.items()))
                               for it in samples], start_ns=START_NS + minute * MINUTE_NS)
                 for minute, samples in windows.items()]
        done = subprocess.run([TOOLS / "pyroscope_requests", *labels, "--", *paths],
                              capture_output=True, check=True)
        return ([receivers.pyroscope_body(it)[:2] for it in wire.sized_pieces(done.stdout)],
                done.stderr.decode())

    return push


def stored(requests, *keys, version=(2, 1)):
    """How many samples the server would file under each combination of these series labels."""
    found = Counter()
    for labels, count in receivers.pyroscope_series(requests, version).items():
        found[tuple(dict(labels).get(key) for key in keys)] += count
    return found


@SERVERS
def test_endpoints_make_series_but_no_requests_and_spans_neither(push, version):
    samples = [{"endpoint": f"/{it % 3}", "tid": str(it % 5), **span(it // 2 + 1, it + 1)}
               for it in range(3000)]
    requests, log = push({0: [*samples, {}], 1: [{"endpoint": "/0"}]})
    assert len(requests) == 2 and not log
    assert len(receivers.pyroscope_series(requests, version)) == 4
    assert stored(requests, "endpoint", version=version) == {
        ("/0",): 1001, ("/1",): 1000, ("/2",): 1000, (None,): 1}
    assert [labels for _, _, labels in requests[0][1]] == [
        *[{key: value for key, value in it.items() if key != "tid"} for it in samples], {}]


def test_without_spans_the_series_has_no_trace_id(push):
    (series, samples), = push({0: [{"endpoint": "/a", "tid": "1"}, {"endpoint": "/a"}]})[0]
    assert set(series) == {"__name__", "__delta__", "service_name", "pyroscope_spy"}
    assert [(values[0], labels) for _, values, labels in samples] == [(2, {"endpoint": "/a"})]


@pytest.mark.parametrize("key, name", [
    ("tenant", "tenant"), ("app.tenant-id", "app_tenant_id"), ("a{b}", "a_b_"),
    ("2fa", "var_2fa"), ("__name__", "var___name__"), ("service.name", "var_service_name"),
    ("profile_id", "var_profile_id"), ("span.id", "var_span_id"), ("team-name", "var_team_name"),
    ("-" * 63, "var_" + "_" * 63),
])
def test_a_variable_gets_a_name_that_any_server_takes(push, key, name):
    requests, _ = push({0: [{key: "€" * 85}, {key: "b"}]}, "team.name=a")
    assert len(requests) == 1
    assert stored(requests, name, "team_name", "service_name") == {
        ("€" * 85, "a", "shop"): 1, ("b", "a", "shop"): 1}


def test_a_variable_of_many_values_is_rationed_and_spares_the_endpoints(push):
    def window(first):
        return [{"endpoint": f"/{it // 600}", "user": str(it)} for it in range(first, first + 1200)]

    requests, log = push({0: window(0), 30: [*window(1200), window(0)[5]], 61: window(2400)})
    assert log.count("1000 series by --context-var, which is the limit") == 1
    assert stored(requests[:2], "endpoint") == {
        ("/0",): 601, ("/1",): 600, ("/2",): 600, ("/3",): 600}
    users = stored(requests[:2], "user")
    assert (len(users), users["[other]", ], users["5", ]) == (1001, 1400, 2)
    # All but the one that had a sample in between have been idle for an hour.
    assert stored(requests[2:], "user")["[other]", ] == 1200 - 999


def test_endpoints_are_rationed_over_all_services(push):
    requests, log = push({0: [{"service": f"s{it % 2}", "endpoint": f"/{it // 2}"}
                              for it in range(1100)]})
    endpoints = stored(requests, "service_name", "endpoint")
    assert (len(endpoints), endpoints["s1", "[other]"]) == (1001, 100)
    assert "1000 series by endpoint" in log


@SERVERS
@pytest.mark.parametrize("count, sent", [
    (15, {"endpoint", "trace_id", "tenant"}), (16, {"endpoint", "trace_id"}), (17, {"endpoint"}),
    (18, set())])
def test_a_series_never_has_too_many_labels(push, version, count, sent):
    requests, log = push({0: [{"endpoint": "/a", "tenant": "acme", **span(1, 1)}]},
                         *[f"key{it}=a" for it in range(count)], process=IN_KUBERNETES)
    series, = receivers.pyroscope_series(requests, version)
    assert len(series) == 29
    assert set(requests[0][1][0][2]) == {"span_id", *sent}
    assert ("Give --label fewer times" in log) == (count > 15)


@pytest.mark.parametrize("names, cause", [
    (["a.b", "a-b"], "would both be the label a_b"), (["service.name"], "a label of that name"),
    (["http.route"], "a label of that name"), (["pprof::base"], "a label of that name")])
def test_variables_that_would_pass_for_another_label_are_refused(host, names, cause):
    done = host.run("agent", "-d", "100ms", "--pyroscope", receivers.Server(host).url(),
                    *[f"--context-var={it}" for it in names], env=receivers.offline())
    assert done.returncode == 2 and cause in done.stderr
