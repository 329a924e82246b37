"""Servers on a lab's own loopback that misbehave on cue, and each backend's rules for a request."""

import functools
import gzip
import http.server
import json
import os
import re
import select
import socket
import ssl
import struct
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from support import otlp, timelines
from support.agent import network_of
from support.needs import need_program
from support.processes import wait_until

RESET, HANG = "reset", "hang"


def offline(**variables):
    """An environment for the agent in which it finds no cluster and no proxy but the test's."""
    cleared = [name for name in os.environ
               if re.fullmatch(r"KUBERNETES_.*|NODE_NAME|.*_proxy", name, re.I)]
    return {**dict.fromkeys(cleared, ""), **variables}


def certificate(folder, name, address="127.0.0.1"):
    """A self-signed one. Returns its path and its key's."""
    paths = folder / f"{name}.crt", folder / f"{name}.key"
    subprocess.run([need_program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}", "-addext",
                    f"subjectAltName=IP:{address}", "-out", paths[0], "-keyout", paths[1]],
                   check=True, capture_output=True)
    return paths


class Answer(NamedTuple):
    status: int = 200
    headers: dict = {}
    body: bytes = b""  # or an iterator of pieces, which are sent as they come


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes
    time: float
    answer: object = None


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def _take(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body, time.monotonic())
        answer = self.server.script.pop(0) if self.server.script else self.server.default
        answer = answer(request) if callable(answer) else answer
        self.server.requests.append(request._replace(answer=answer))
        return answer

    def do_POST(self):
        answer = self._take()
        self.close_connection = not isinstance(answer, Answer)
        if answer == RESET:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(self.connection.detach())
        elif answer == HANG:
            self.rfile.read(1)
        else:
            self._send(answer)

    do_GET = do_POST

    def _send(self, answer):
        whole = isinstance(answer.body, bytes)
        framing = {"Content-Length": len(answer.body)} if whole else {"Connection": "close"}
        self.send_response(answer.status)
        for name, value in {**answer.headers, **framing}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [answer.body] if whole else answer.body:
            self.wfile.write(piece)

    def do_CONNECT(self):
        """A proxy's tunnel, which leads to the server's `onward` whatever is asked for."""
        self._take()
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", self.server.onward.server_port)) as onward:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {onward: self.connection, self.connection: onward}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


class Server(http.server.ThreadingHTTPServer):
    """Gives the answers of `script` in turn, and then `default`. Either may be a function."""

    request_queue_size = 128

    def __init__(self, lab, *script, default=Answer(), tls=None, port=0):
        self.script, self.default, self.requests = list(script), default, []
        # Threads inherit the network namespace.
        with network_of(lab.namespace):
            super().__init__(("127.0.0.1", port), _Handler)
            if tls:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(*tls)
                self.socket = context.wrap_socket(self.socket, server_side=True)
            threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        self.scheme = "https" if tls else "http"
        lab.callback(self.server_close)
        lab.callback(self.shutdown)

    def server_bind(self):
        """Without the look-up of a name."""
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def handle_error(self, *_):
        """A client that hangs up is no fault here."""

    def url(self, credentials="", path=""):
        return f"{self.scheme}://{credentials}127.0.0.1:{self.server_port}{path}"

    def accepted(self):
        return [it for it in self.requests
                if isinstance(it.answer, Answer) and it.answer.status == 200]

    def wait_for(self, count):
        wait_until(lambda: len(self.requests) >= count, f"{count} requests")
        return self.requests[:count]


class Flushes:
    """Answers as Pyroscope 2 does: all requests that have come, at its next flush."""

    # Pyroscope's 0.5 s would divide each window, and so split its requests the same way each time.
    PERIOD_S = 0.53

    def __init__(self, answers=()):
        """`answers` come first, and 200 after them."""
        self.answers, self.flush_numbers = iter(answers), []

    def __call__(self, request):
        self.flush_numbers.append(number := int(request.time / self.PERIOD_S) + 1)
        time.sleep(max(0, number * self.PERIOD_S - time.monotonic()))
        return next(self.answers, Answer())

    def most_at_once(self):
        return max(Counter(self.flush_numbers).values(), default=0)


def _unpack(request, path, content_type):
    assert (request.method, request.path) == ("POST", path)
    assert request.headers.get_all("Content-Type") == [content_type]
    assert request.headers["Content-Encoding"] == "gzip" and "Expect" not in request.headers
    assert request.headers["User-Agent"].startswith("pyspybpf/")
    return gzip.decompress(request.body)


@functools.cache
def _pyroscope_classes():
    protoc = [need_program("protoc"), f"-I{Path(__file__).parent}", "pyroscope.proto"]
    return otlp.message_classes(protoc, "PushRequest", "Profile")


def pprof_samples(data):
    """The profile, and (stack from the root, values, labels) for each of its samples."""
    profile = _pyroscope_classes()[1].FromString(data)
    text = profile.strings
    names = {it.id: text[it.name] for it in profile.functions}
    frames = {it.id: (names[it.lines[0].function], it.lines[0].line) for it in profile.locations}
    assert text[0] == "" and 0 not in names and 0 not in frames
    return profile, [(tuple(frames[it] for it in reversed(sample.locations)), list(sample.values),
                      {text[it.key]: text[it.text] for it in sample.labels})
                     for sample in profile.samples]


def pyroscope(request, prefix=""):
    """The series' labels and samples, if a server with the default limits would store them all."""
    return _pyroscope_request(request, prefix)[:2]


def _pyroscope_request(request, prefix=""):
    body = _unpack(request, prefix + "/push.v1.PusherService/Push", "application/proto")
    labels, samples, profile = pyroscope_body(body)
    assert -600 < time.time() - profile.time_nanos / 1e9 < 3600
    return labels, samples, profile


def pyroscope_stored(requests):
    """(labels, samples) of each request. The server would keep only one for a series and time."""
    stored = {}
    for labels, samples, profile in map(_pyroscope_request, requests):
        key = frozenset(labels.items()), profile.time_nanos
        assert key not in stored, f"two profiles of one series and time: {key}"
        stored[key] = labels, samples
    return list(stored.values())


def _check_pyroscope_labels(labels):
    assert len(labels) <= 30
    for name, value in labels.items():
        assert re.fullmatch(r"[A-Za-z_]\w{0,1023}", name, re.A) and 0 < len(value.encode()) <= 2048


def pyroscope_body(body):
    """The same for a bare message of any age, and also its profile."""
    series, = _pyroscope_classes()[0].FromString(body).series
    labels = {it.name: it.value for it in series.labels}
    assert len(labels) == len(series.labels) and labels["__name__"] and labels["service_name"]
    raw, = series.samples
    profile, samples = pprof_samples(raw.profile)
    assert len(raw.profile) <= 2 << 20 and 0 < len(samples) <= 16000
    assert profile.period > 0 and profile.period_type.type and profile.duration_nanos > 0
    assert not any("-" in profile.strings[it.type] for it in profile.sample_types)
    for stack, values, own_labels in samples:
        assert len(stack) <= 1000 and len(values) == len(profile.sample_types)
        assert min(values) >= 0 and any(values)
        assert not own_labels.keys() & {"pid", "tid", "thread", "container_id"}
        _check_pyroscope_labels({**{key: value for key, value in own_labels.items()
                                    if key != "span_id"}, **labels})
    return labels, samples, profile


def pyroscope_series(requests, version):
    """The samples in each series that a server makes of (labels, samples) pairs.

    A sample's labels join those of its request, which win a clash. Only span_id stays on the
    sample, and from version 2.1 trace_id.
    """
    kept, found = {"span_id", "trace_id"} if version >= (2, 1) else {"span_id"}, Counter()
    for labels, samples in requests:
        for _, values, own in samples:
            joined = {**{key: value for key, value in own.items() if key not in kept}, **labels}
            found[frozenset(joined.items())] += values[0]
    return found


_otlp_reader = functools.cache(otlp.Reader)


def otlp_samples(request):
    return _otlp_reader().read(
        _unpack(request, "/v1development/profiles", "application/x-protobuf"))


def sentry_chunk(request, path="/api/42/envelope/"):
    """The payload of the envelope's one item."""
    envelope, item, payload, end = _unpack(
        request, path, "application/x-sentry-envelope").split(b"\n")
    assert isinstance(json.loads(envelope), dict) and end == b""
    assert json.loads(item) == {"type": "profile_chunk", "platform": "python",
                                "length": len(payload)}
    assert re.fullmatch(r"Sentry sentry_version=7, sentry_client=pyspybpf/\S+, sentry_key=\w+",
                        request.headers["X-Sentry-Auth"])
    return payload


# Well under the tests' period of 5 ms, so a sample that is sent twice still fails.
TIMER_JITTER_NS = 2_000_000


def sentry_seconds(chunks):
    """The time that the backend would charge to each release."""
    seconds, releases = Counter(), [json.loads(chunk)["release"] for chunk in chunks]
    for release in set(releases):
        threads = timelines.sentry([it for it, its in zip(chunks, releases) if its == release],
                                   TIMER_JITTER_NS)
        seconds[release] = sum(span.end - span.start for spans in threads.values()
                               for span in spans if span.stack) / 1e9
    return seconds
