"""Real backends on a lab's own loopback, which has no route to anywhere else."""

import base64
import contextlib
import functools
import gzip
import http.client
import json
import os
import shutil
import subprocess
import time
from collections import Counter
from urllib.parse import urlencode

from support import otlp, receivers, wire
from support.agent import network_of
from support.needs import missing
from support.paths import BUILD, ROOT
from support.processes import TIMEOUT_S, wait_until


class _Server:
    """A program that is ready once `ready_path` answers with `ready_status`."""

    port, ready_path, ready_status = 0, "/", 200

    def __init__(self, lab, *argv):
        assert lab.namespace, "call isolate() first"
        self.lab, self.url = lab, f"http://127.0.0.1:{self.port}"
        self.folder = lab.folder / type(self).__name__.lower()
        self.folder.mkdir()
        with open(self.folder / "stdout", "wb") as out, open(self.folder / "stderr", "wb") as log:
            self.child = lab.spawn("env", "-C", self.folder, *argv, env=receivers.offline(),
                                   stdout=out, stderr=log)
        wait_until(self._is_ready, self.folder.name)

    def _is_ready(self):
        assert self.child.popen.poll() is None, (self.folder / "stderr").read_text()[-2000:]
        time.sleep(0.2)
        with contextlib.suppress(ConnectionError):
            return self.request(self.ready_path)[0] == self.ready_status

    def request(self, path, body=None, kind="application/json"):
        """Returns the status and the body."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_S)
        with contextlib.closing(connection):
            with network_of(self.lab.namespace):
                connection.connect()
            connection.request("POST" if body else "GET", path, body, {"Content-Type": kind})
            response = connection.getresponse()
            return response.status, response.read()

    def call(self, *args):
        status, body = self.request(*args)
        if status == 500 and b"canceled: stream error" in body:
            # Pyroscope's parts sometimes cancel each other's queries.
            status, body = self.request(*args)
        assert status == 200, body
        return body


@functools.cache
def _build_collector():
    def go(*args):
        return subprocess.run(["go", *args], cwd=ROOT / "tests" / "collector", text=True,
                              capture_output=True, env={**os.environ, "GOTOOLCHAIN": "local"})

    if not shutil.which("go"):
        missing("Go is not installed, and tests/collector is written in it", optional=True)
    if (fetched := go("list", "-deps")).returncode != 0:
        missing("Go cannot get the Collector's modules: " + fetched.stderr.splitlines()[-1],
                optional=True)
    built = go("build", "-buildvcs=false", "-o", BUILD / "tests" / "collector")
    assert built.returncode == 0, built.stderr
    return BUILD / "tests" / "collector"


class Collector(_Server):
    """The OpenTelemetry Collector's own OTLP receiver."""

    port, ready_path, ready_status = 4318, "/v1development/profiles", 405

    def __init__(self, lab):
        super().__init__(lab, _build_collector(), f"127.0.0.1:{self.port}")

    def samples(self):
        rows = map(json.loads, (self.folder / "stdout").read_bytes().splitlines())
        return [otlp.Sample(**{**it, "stack": tuple(map(tuple, it["stack"]))}) for it in rows]


def _program(variable, name):
    if not os.environ.get(variable):
        missing(f"set {variable} to the path of {name}'s program", optional=True)
    return os.path.abspath(os.environ[variable])


def _totals_by_stack(pprof):
    found = Counter()
    for stack, (value,), _ in receivers.pprof_samples(pprof)[1] if pprof else ():
        found[stack] += value
    return +found


class Pyroscope(_Server):
    """Version 2 as one process, with its default limits.

    With its default `storage`, v1-v2-dual, a new server finds no data until its first compaction.
    """

    port, ready_path = 4040, "/ready"
    ADDRESSES = [
        "server.http-listen-address", "server.grpc-listen-address", "memberlist.bind-addr",
        "memberlist.advertise-addr", "ingester.lifecycler.addr", "segment-writer.lifecycler.addr",
        "query-frontend.instance-addr", "store-gateway.sharding-ring.instance-addr",
        *(f"{it}.ring.instance-addr"
          for it in ["distributor", "compactor", "overrides-exporter", "query-scheduler"])]

    def __init__(self, lab, *flags, storage="v2"):
        self.since_ms = int(time.time() * 1000) - 60_000
        super().__init__(
            lab, _program("PYSPYBPF_TEST_PYROSCOPE", "Grafana Pyroscope"),
            f"-architecture.storage={storage}", "-usage-stats.enabled=false",
            "-self-profiling.disable-push=true", "-tracing.enabled=false",
            *(f"-{it}=127.0.0.1" for it in self.ADDRESSES),
            *(f"-{it}.min-ready-duration=0s" for it in ["metastore", "segment-writer", "ingester"]),
            *flags)

    def _query(self, method, **fields):
        fields = {"start": self.since_ms, "end": int(time.time() * 1000) + 1000, **fields}
        return json.loads(self.call(f"/querier.v1.QuerierService/{method}", json.dumps(fields)))

    def series(self):
        return [{it["name"]: it["value"] for it in labels["labels"]}
                for labels in self._query("Series").get("labelsSet", [])]

    def stacks(self, kind, trace_id=None, **labels):
        """The total of each stack, in the series that have those labels."""
        selector = ",".join(f"{json.dumps(key)}={json.dumps(it)}" for key, it in labels.items())
        request = wire.message((1, kind.encode()), (2, f"{{{selector}}}".encode()),
                               (3, self.since_ms), (4, int(time.time() * 1000) + 1000),
                               *([(8, trace_id.encode())] if trace_id else []))
        return _totals_by_stack(self.call("/querier.v1.QuerierService/SelectMergeProfile", request,
                                          "application/proto"))

    def total_of_spans(self, kind, span_ids):
        found = self._query("SelectMergeSpanProfile", profileTypeID=kind, labelSelector="{}",
                            spanSelector=span_ids)
        return int(found["flamegraph"].get("total", 0))

    def newest_by_service(self, kind, since_s):
        """The time of each service's latest profile, rounded up to a whole second."""
        found = self._query("SelectSeries", profileTypeID=kind, labelSelector="{}", step=1,
                            groupBy=["service_name"], start=int(since_s) * 1000)
        return {it["labels"][0]["value"]: int(it["points"][-1]["timestamp"]) / 1000
                for it in found.get("series", [])}

    def wait_for_compaction(self):
        wait_until(lambda: "compaction finished" in (self.folder / "stderr").read_text(),
                   "a compaction")


class Parca(_Server):
    """Scrapes the agent at `port` for 90 s at a time. `targets` has the labels of each target."""

    port, ready_path = 7070, "/api/profiles/types"

    def __init__(self, lab, port, *targets):
        program, config = _program("PYSPYBPF_TEST_PARCA", "Parca"), lab.folder / "parca.yaml"
        profiles = dict.fromkeys(["memory", "block", "goroutine", "mutex"], {"enabled": False})
        profiles["process_cpu"] = {"enabled": True, "delta": True, "seconds": 90}
        config.write_text(json.dumps({
            "object_storage": {"bucket": {"type": "FILESYSTEM", "config": {"directory": "data"}}},
            "scrape_configs": [{
                "job_name": "agent", "scrape_interval": "2s", "scrape_timeout": "100s",
                "params": {"detail": ["0"]}, "profiling_config": {"pprof_config": profiles},
                "static_configs": [{"targets": [f"127.0.0.1:{port}"], "labels": it}
                                   for it in targets]}]}))
        super().__init__(lab, program, f"--config-path={config}", "--debuginfod-upstream-servers=",
                         f"--http-address=127.0.0.1:{self.port}", "--debuginfo-cache-dir=.")

    def _get(self, path, parameters=()):
        return json.loads(self.call(f"/api/profiles/{path}?{urlencode(parameters)}"))

    def label_values(self):
        return {name: set(self._get(f"labels/{name}/values")["labelValues"])
                for name in self._get("labels").get("labelNames", [])}

    def stacks(self, **labels):
        """In nanoseconds, into which the server turns counts of samples."""
        selector = ",".join(f"{key}={json.dumps(it)}" for key, it in labels.items())
        found = self._get("query", {
            "mode": "MODE_MERGE", "reportType": "REPORT_TYPE_PPROF",
            "merge.query": f"process_cpu:samples:count:cpu:nanoseconds:delta{{{selector}}}",
            "merge.start": "2020-01-01T00:00:00Z", "merge.end": "2100-01-01T00:00:00Z"})
        return _totals_by_stack(gzip.decompress(base64.b64decode(found["pprof"])))
