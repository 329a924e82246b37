"""What real servers make of the agent's profiles. The history of the same run says what was due."""

import gzip
import time
from collections import Counter

import pytest

from support import receivers
from support.frameworks import need_frameworks
from support.processes import wait_until
from support.pushes import (in_pyroscope, otlp_totals, saved, saved_samples, start,
                            start_sleepers, wait_for_windows)
from support.receivers import Answer, Server
from support.servers import Collector, Parca, Pyroscope

pytestmark = [pytest.mark.slow, pytest.mark.pythons("3.12")]
UNITS = {**dict.fromkeys(["cpu", "wall", "gil", "gil_blame", "await"], "nanoseconds"),
         "io": "bytes", "memory": "bytes", "exceptions": "count"}
MODES = ",".join(UNITS).replace("_", "-")
CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
WALL = "wall:wall:nanoseconds:wall:nanoseconds"
ORDERS, TENANT = "/orders/<int:number>", "shop.tenant-id"


def by_stack(samples, **wanted):
    found = Counter()
    for stack, values, labels in samples:
        if wanted.items() <= labels.items():
            found[stack] += values[-1]
    assert found, wanted
    return found


def run(host, *args, windows=3, **options):
    agent = start(host, *args, **{"interval": "1s", **options})
    wait_for_windows(agent, windows)
    assert "0 dropped, 0 left unsent" in agent.stop()
    return agent


def start_shop(host):
    child = host.spawn(need_frameworks("3.13"), "-m", "two_routes")
    child.trace_id = child.receive()["trace_id"]
    return child


def test_the_collector_reads_each_mode(host, python):
    collector = Collector(host)
    host.start(python, "every_mode.py").resume()
    run(host, "--mode", MODES, "--otlp", collector.url)
    samples = collector.samples()
    assert otlp_totals(samples) == saved(host)
    for mode in UNITS.keys() - {"cpu"}:
        assert otlp_totals(samples, f"{mode}/{UNITS[mode]}") == saved(host, mode, -1), mode


def test_the_collector_and_the_stand_in_read_the_same(host):
    collector = Collector(host)

    def forward(request):
        collector.call(request.path, gzip.decompress(request.body), "application/x-protobuf")
        return Answer()

    server = Server(host, default=forward)
    (shop := start_shop(host)).resume()
    run(host, "--mode", "cpu,wall", "--spans", "--context-var", TENANT, "--label", "team=a",
        "--otlp", server.url())
    samples = collector.samples()
    assert samples == [it for request in server.requests for it in receivers.otlp_samples(request)]
    assert {(it.attributes["http.route"], it.attributes[TENANT], it.link["trace_id"],
             it.resource["team"]) for it in samples
            if any(name.endswith(".total_up") for name, *_ in it.stack)} == {
                (ORDERS, "acme", shop.trace_id, "a")}


@pytest.mark.parametrize("option", ["--pyroscope", "--otlp"])
def test_pyroscope_returns_each_mode(host, python, option):
    server = Pyroscope(host)
    host.start(python, "every_mode.py").resume()
    run(host, "--mode", MODES, option, server.url)
    for mode, unit in UNITS.items():
        kind = CPU if mode == "cpu" else f"{mode}:{mode}:{unit}:{mode}:{unit}"
        assert server.stacks(kind, service_name="every_mode.py") == by_stack(
            saved_samples(host, mode)), mode


@pytest.mark.parametrize("option, endpoint, tenant", [
    ("--pyroscope", "endpoint", "shop_tenant_id"), ("--otlp", "http.route", TENANT)])
def test_pyroscope_selects_by_endpoint_variable_trace_and_span(host, option, endpoint, tenant):
    server = Pyroscope(host)
    (shop := start_shop(host)).resume()
    run(host, "--spans", "--context-var", TENANT, option, server.url)
    due = saved_samples(host)
    assert server.stacks(CPU) == by_stack(due)
    for route in [ORDERS, "/catalog"]:
        assert server.stacks(CPU, **{endpoint: route}) == by_stack(due, endpoint=route)
    assert server.stacks(CPU, **{tenant: "acme"}) == by_stack(due, **{TENANT: "acme"})
    assert server.stacks(CPU, shop.trace_id) == by_stack(due, trace_id=shop.trace_id)
    spans = sorted({labels["span_id"] for _, _, labels in due if "span_id" in labels})
    assert len(spans) > 5
    assert server.total_of_spans(CPU, spans[:5]) == sum(
        by_stack(due, span_id=it).total() for it in spans[:5])
    assert {it.get("trace_id") for it in server.series()} <= {None, "per-sample"}
    assert not any("span_id" in it for it in server.series())


def test_pyroscope_keeps_every_part_of_a_large_series_through_compaction(host, python):
    server = Pyroscope(host, storage="v1-v2-dual")

    def forward(request):
        return Answer(server.request(request.path, gzip.decompress(request.body),
                                     "application/proto")[0])

    host.start(python, "sprawl.py", 300, 200).resume()
    # After a 413, series are sent in smaller parts.
    proxy = Server(host, Answer(413), default=forward)
    agent = start(host, "--pyroscope", proxy.url(), interval="2s")
    server.wait_for_compaction()
    windows = agent.metrics()["windows_total"]
    agent.stop()
    assert len(proxy.accepted()) > windows + 2, "the one series was not split"
    sent = Counter()
    for (_, stack), value in in_pyroscope(proxy, column=1).items():
        sent[stack] += value
    assert wait_until(lambda: server.stacks(CPU), "the compacted block") == sent


def test_pyroscopes_rate_limit_loses_and_repeats_nothing(host, python):
    server = Pyroscope(host, "-distributor.ingestion-rate-limit-mb=0.006",
                       "-distributor.ingestion-burst-size-mb=0.004")
    start_sleepers(host, python, 30)
    agent = run(host, "--mode", "wall", "--service-env", "SERVICE", "--pyroscope", server.url,
                interval="8s", windows=2)
    assert "HTTP 429" in agent.stderr
    assert server.stacks(WALL) == by_stack(saved_samples(host, "wall"))


def test_pyroscope_keeps_up_with_200_services_in_two_modes_for_ten_minutes(host, python):
    window_s, server = 15, Pyroscope(host)
    names = start_sleepers(host, python, 200, work_s=0.005, sleep_s=4)
    agent = start(host, "--mode", "cpu,wall", "--service-env", "SERVICE", "--pyroscope", server.url,
                  interval=f"{window_s}s", rate=99)
    wait_for_windows(agent, 2)
    lags, push_lags = [], []
    while (metrics := agent.metrics())["windows_total"] < 2 + 600 / window_s:
        asked = time.time()
        newest = server.newest_by_service(WALL, since_s=asked - 3 * window_s)
        assert set(newest) == names
        # A profile has the time of its window's start, which the query rounds up.
        lags.append(asked - (min(newest.values()) - 1 + window_s))
        push_lags.append(metrics['push_lag_seconds{backend="pyroscope"}'])
        time.sleep(4)
    log = agent.stop()
    print(f"Data was at most {max(lags):.1f} s old, and pushes {max(push_lags):.0f} s behind.",
          *log.splitlines()[-5:], sep="\n")
    assert "0 dropped, 0 left unsent" in log and "behind" not in log
    for mode, kind in [("cpu", CPU), ("wall", WALL)]:
        due = saved_samples(host, mode)
        for name in names:
            assert server.stacks(kind, service_name=name) == by_stack(due, service=name), name
    assert max(lags) < 2 * window_s


def test_parca_scrapes_every_sample_and_keeps_only_the_targets_labels(host):
    shop = start_shop(host)
    agent = start(host, "-p", shop.pid, "--spans", interval="1h")
    server = Parca(host, agent.port, {"part": "all"},
                   {"part": "orders", "__param_endpoint": ORDERS})
    wait_until(lambda: agent.metrics()["http_recordings"] == 2, "both scrapes")
    shop.resume()
    time.sleep(2)
    agent.stop()  # ends the scrapes with what they have
    wait_until(lambda: server.label_values().get("part") == {"all", "orders"}, "both to be stored")
    assert set(server.label_values()) == {"job", "instance", "part"}
    due = saved_samples(host)
    assert server.stacks(part="all") == by_stack(due)
    assert server.stacks(part="orders") == by_stack(due, endpoint=ORDERS)
