"""trace --request-header: one profile for each request with the secret, and none of others."""

import gzip
import subprocess

import pytest

from support.needs import need_program
from support.tracing import (PORT, SECRET, RequestTrace,
                             assert_a_crowd_of_requests_is_accounted_for, request)

pytestmark = pytest.mark.pythons("debian")


def serve(host, python, kind):
    server = host.start(python, "plain_server.py", kind, PORT)
    server.resume()
    return server


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--threads", 3]], ids=["sync", "gthread"])
def test_one_request_among_many_under_gunicorn(host, python, flags):
    server = host.spawn(need_program("gunicorn"), "--bind", f"127.0.0.1:{PORT}", "--workers", 2,
                        "--preload", *flags, "timed_site:application", stderr=subprocess.DEVNULL)
    trace = RequestTrace(host, python, server, loaders=4)
    # With threads the connection stays open, and the thread serves others meanwhile.
    answer = trace.send(request("/checkout?card=4242", body="z" * 1000), close=False)
    traced = trace.traced()
    print(traced.title, answer)

    assert traced.title.startswith("POST /checkout, ") and "event loop" not in traced.title
    milliseconds = traced.number(", # ms")
    assert milliseconds == pytest.approx(1000 * float(answer["X-Seconds"]), rel=0.1)
    assert traced.stacks.total() == pytest.approx(milliseconds, rel=0.05)
    asleep = traced.stacks.through("checkout").through("[sleep]")
    assert asleep.total() == pytest.approx(250, rel=0.1)
    assert traced.number("CPU # ms") == pytest.approx(50, abs=15)
    assert not traced.stacks.through("browse")
    assert traced.number("network # B in") == len(request("/checkout?card=4242", body="z" * 1000))
    assert traced.number("B in, # B out;") == pytest.approx(answer["size"], abs=400)

    saved = gzip.decompress((trace.tracer.folder / "out-1.pb.gz").read_bytes())
    assert traced.title.encode() in saved
    for private in ["card", "private", SECRET]:
        assert private.encode() not in saved and private not in trace.tracer.stderr
    assert len(trace.titles) == 1


def test_only_the_right_header_with_the_whole_secret_counts(host, python):
    trace = RequestTrace(host, python, serve(host, python, "threads"))
    for header in [f"X-Profile: {SECRET[:-1]}", f"X-Profile: {SECRET}x", "X-Profile:",
                   f"X-Profile: {SECRET.upper()}", f"X-Profiles: {SECRET}", f"AX-Profile: {SECRET}",
                   f"Referer: X-Profile: {SECRET}"]:
        assert trace.send(request("/browse", header))["status"] == 200
    trace.send(request("/browse", "A: b", body=f"\r\nX-Profile: {SECRET}\r\n"))
    trace.send(request("/\x9b2J<b>", f"Cookie: {'x' * 6000}\r\nx-pROFILE:\t{SECRET} "))
    trace.send(request(header=f"X-Profile: {SECRET}\r\nExpect: 100-continue", body="z"))
    assert trace.traced(2).number(", # ms") >= 100
    assert trace.traced(2).stacks.through("Handler.do_GET")
    assert [title.partition(",")[0] for title in trace.titles] == [
        "GET /\ufffd2J<b>", "POST /checkout"]

    saved = trace.tracer.folder / "out-2.pb.gz"
    assert host.run("report", saved).stdout.startswith(trace.titles[1] + "\n")
    assert "POST /checkout" in host.run("report", saved, "-f", "svg").stdout
    assert " ms: CPU" not in host.run("report", saved, saved.with_name("out-1.pb.gz")).stdout


def test_requests_beyond_the_limit_are_counted(host, python):
    assert_a_crowd_of_requests_is_accounted_for(host, python)


def test_a_stream_handler_is_followed_through_its_awaits(host, python):
    trace = RequestTrace(host, python, serve(host, python, "asyncio"))
    trace.send(request())
    traced = trace.traced()
    assert traced.title.endswith("in 1 task of an event loop")
    assert traced.stacks.through("answer").through("[await]").total() >= 80
    assert not traced.stacks.through("[poll]")


def test_an_event_loop_without_a_task_for_the_request_is_said_to_be_shared(host, python):
    trace = RequestTrace(host, python, serve(host, python, "protocol"))
    trace.send(request())
    traced = trace.traced()
    assert "other requests share its thread" in traced.title
    assert traced.number(", # ms") >= 100


@pytest.mark.parametrize("content, says", [(None, "No such file"), (b"\n", "one line"),
                                           (b"a\nb", "one line"), (b"x" * 129, "1 to 128"),
                                           ("secret".encode("utf-16"), "ASCII")])
def test_a_bad_secret_file_is_refused(lab, content, says):
    if content is not None:
        (lab.folder / "secret").write_bytes(content)
    result = lab.run("trace", "--request-header", "X", "--secret-file", lab.folder / "secret", "--",
                     "true")
    assert result.returncode == 1 and says in result.stderr, result.stderr
