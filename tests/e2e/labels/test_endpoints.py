"""On real frameworks under load, each sample has its own endpoint, span and context variables."""

import json
import shutil
import time

import pytest

from support import sites
from support.frameworks import FRAMEWORK_VERSIONS, need_frameworks
from support.paths import WORKLOADS
from support.pythons import since
from support.sites import SERVERS, assert_labelled, record_load, values_of
from support.tracing import RequestTrace, request

LABELS = ("--spans", "--context-var", "tenant")
QUICK = {"3.10": ("django-sync", "fastapi-uvloop"),
         "3.13": ("django-asgi", "flask-gevent", "fastapi-middleware", "aiohttp", "celery-prefork",
                  "rq")}
CASES = [pytest.param(version, name,
                      marks=() if name in QUICK.get(version, ()) else pytest.mark.slow)
         for version in ("3.9", *FRAMEWORK_VERSIONS) for name in SERVERS]
on_3_13 = pytest.mark.parametrize("frameworks", ["3.13"], indirect=True)


def assert_all_labels(samples, labels):
    assert_labelled(samples, len(labels), "endpoint", lambda number, value: value == labels[number])
    assert_labelled(samples, len(labels), "tenant",
                    lambda number, value: value == f"tenant {number}")
    for key, width in ("trace_id", 32), ("span_id", 16):
        assert_labelled(samples, len(labels), key,
                        lambda number, value: len(value) == width and int(value, 16) % 16 == number)
    assert set(values_of(samples, "endpoint")) == {None, *labels}


@pytest.mark.parametrize("frameworks, name", CASES, indirect=["frameworks"])
def test_each_sample_has_its_own_labels(host, frameworks, name):
    samples, labels, _ = record_load(host, frameworks, SERVERS[name], *LABELS)
    assert_all_labels(samples, labels)


@pytest.mark.often("3.12", "3.15")
@pytest.mark.parametrize("name", ["starlette", *(
    pytest.param(name, marks=pytest.mark.slow)
    for name in ("django-asgi", "flask-threads", "aiohttp", "celery-threads"))])
@pytest.mark.pythons("3.11", "3.12", "3.14t", "3.15", *(
    pytest.param(name, marks=pytest.mark.slow) for name in ("3.13t", "3.14", "debug")))
def test_on_other_versions(host, python, name):
    frameworks = need_frameworks("3.13" if python.version >= (3, 13) else "3.10")
    samples, labels, _ = record_load(host, frameworks, SERVERS[name], *LABELS, python=python)
    assert_all_labels(samples, labels)


@pytest.mark.slow
@on_3_13
@pytest.mark.parametrize("flags", [(), LABELS], ids=["alone", "with-spans"])
def test_waits_have_labels_too(host, frameworks, flags):
    samples, labels, _ = record_load(host, frameworks, SERVERS["fastapi-uvloop"], *flags,
                                     mode="wall")
    asleep = [sample for sample in samples if sample.stack[-1].function == "[sleep]"]
    assert_labelled(asleep, len(labels), "endpoint", lambda number, value: value == labels[number])
    if flags:
        assert_all_labels(samples, labels)
    else:
        assert set(values_of(samples, "trace_id")) == {None}


@on_3_13
@pytest.mark.parametrize("flags, command", [
    (["--mode", "io"], "record"), (["--mode", "exceptions"], "record"),
    (["--call", "logged", "--max-overhead", 1000], "trace")])
def test_bytes_exceptions_and_calls_have_endpoints(host, frameworks, flags, command):
    server = sites.serve(host, frameworks, sites.uvicorn("starlette", "asyncio"))
    client = host.start(frameworks, "sites.py", "starlette", 5)
    recorder = host.recorder("-p", server.pid, "--group-by", "endpoint", *flags, command=command)
    labels = client.turn()["labels"]
    logging = recorder.stop().stacks.through("logged")
    for number, label in enumerate(labels):
        assert {stack[0].name for stack in logging.through(f"for_{number}")} == {
            f"[endpoint {label}]"}


@on_3_13
def test_a_route_whose_prefix_is_out_of_sight_has_no_label(host, frameworks):
    """Middleware of a mounted application runs its routes in a task without the Mount's frame."""
    server = sites.uvicorn("starlette", "asyncio", MIDDLEWARE="inside")
    samples, labels, _ = record_load(host, frameworks, server, rounds=5)
    assert set(values_of(samples, "endpoint")) == {
        None, *(label for label in labels if not label.startswith("/shop"))}


@on_3_13
def test_no_endpoints_leaves_them_out(host, frameworks):
    samples, labels, _ = record_load(host, frameworks, SERVERS["flask-threads"], "--no-endpoints",
                                     rounds=5)
    assert len(sites.by_true_number(samples)) == len(labels)
    assert set(values_of(samples, "endpoint")) == {None}


@on_3_13
def test_an_unknown_release_gives_no_label_and_ps_says_so(host, frameworks):
    shutil.copytree(sites.site_packages(frameworks) / "flask", host.folder / "new/flask")
    app = host.folder / "new/flask/app.py"
    app.write_text(app.read_text().replace(" ctx", " scope").replace("(ctx", "(scope"))
    samples, labels, _ = record_load(host, frameworks, SERVERS["flask-threads"], rounds=5,
                                     env={"PYTHONPATH": f"{WORKLOADS}:{host.folder}/new"})
    assert len(sites.by_true_number(samples)) == len(labels)
    assert set(values_of(samples, "endpoint")) == {None}
    listed = json.loads(host.run("ps", "--json").stdout)
    assert [row["unknown_frameworks"] for row in listed].count(["flask"]) == 1
    assert not any(row["frameworks"] for row in listed)
    assert "flask(unknown)" in host.run("ps").stdout


def test_ps_names_the_frameworks(lab, frameworks):
    lab.isolate()
    modules = "django.core.wsgi, flask, fastapi, aiohttp.web, celery.app.trace, rq"
    child = lab.spawn(frameworks, "-c", f"import harness, {modules}; harness.pause()")
    child.receive()
    (row,) = json.loads(lab.run("ps", "--json").stdout)
    assert sorted(row["frameworks"]) == ["aiohttp", "celery", "django", "flask", "rq", "starlette"]
    assert row["unknown_frameworks"] == []
    assert ",".join(row["frameworks"]) in lab.run("ps").stdout


def start_slow_request(host, frameworks, path):
    server = sites.serve(host, frameworks, SERVERS["fastapi-uvloop"], env={"STEP_S": "1.5"})
    host.spawn(frameworks, "-c", "import sites; sites.wait_for_port(8000); "
                                 f"sites.asker('fastapi')({path!r}, 4)")
    return server


def test_dump_and_waits_that_began_unseen(host, frameworks):
    """Both are read from user space."""
    server = start_slow_request(host, frameworks, "/admin/v1/items/7")
    pooled = None
    while not pooled or pooled["active"] or pooled["frames"][0]["name"] != "for_4":
        time.sleep(0.1)
        assert server.popen.poll() is None
        dumped = host.run("dump", "-p", server.pid, "-j", "--tasks", *LABELS)
        threads = json.loads(dumped.stdout or "[]")
        pooled = next((thread for thread in threads if thread["endpoint"]), None)
    with server.stopped():
        text = host.run("dump", "-p", server.pid).stdout
        recorder = host.recorder("-p", server.pid, "--mode", "wall", "-d", "300ms", *LABELS)
        samples = sites.pprof.read(recorder.finish().pprof_path, "wall")
    assert ", endpoint /admin/v1/items/{id}\n" in text
    assert pooled["endpoint"] == "/admin/v1/items/{id}" and pooled["labels"]["tenant"] == "tenant 4"
    assert [task["endpoint"] for task in threads[0]["tasks"] if task["endpoint"]] == [
        pooled["endpoint"]]
    (sample,) = sites.by_true_number(samples)[4]
    assert pooled["labels"].items() <= sample.labels.items() and len(pooled["labels"]) == 4


@pytest.mark.parametrize("name, path", [("fastapi-uvloop", "/pooled"), ("django-asgi", "/users")])
@on_3_13
def test_a_traced_request_is_followed_into_the_pool(host, frameworks, name, path):
    server = sites.serve(host, frameworks, SERVERS[name], env={"STEP_S": "0.15"})
    host.start(frameworks, "sites.py", "once", path)
    trace = RequestTrace(host, frameworks, server)
    other = host.start(frameworks, "sites.py", "once", path)
    other.resume()
    assert trace.send(request(f"{path}?n=2"))["status"] == 200
    traced = trace.traced()
    print(traced.title)
    own = traced.stacks.through("for_2")
    assert own.total() > 0.85 * traced.stacks.total() and not traced.stacks.through("for_1")
    assert traced.stacks.total() == pytest.approx(traced.number(", # ms"), rel=0.1)
    assert own.through("[sleep]").total() == pytest.approx(150, rel=0.1)
    assert traced.number("CPU # ms") == pytest.approx(150, rel=0.25)


@pytest.mark.pythons("3.7", "3.10", "3.14t", "3.15", *(
    pytest.param(name, marks=pytest.mark.slow) for name in since(3, 8)
    if name not in ("3.10", "3.14t", "3.15")))
def test_the_values_of_context_variables(lab, python):
    recording, report = lab.profile(python, "variables.py", "values", flags=["--context-var", "it"])
    samples = sites.pprof.read(recording.pprof_path)
    for line, expected in report["cases"]:
        own = [sample for sample in samples if sample.stack[-1].function.endswith("burn")
               and sample.stack[-3].line == line]
        assert set(values_of(own, "it")) == {expected}
    overflows = recording.stats["modes"]["cpu"]["samples_label_overflow"]
    assert overflows == values_of(samples, "it")["[other]"] and "[other]" in recording.stderr


@pytest.mark.pythons("3.13")
def test_the_number_of_values_is_capped(lab, python):
    recording, _ = lab.profile(python, "variables.py", "many", flags=["--context-var", "it"])
    values = values_of(sites.pprof.read(recording.pprof_path), "it")
    assert len(values.keys() - {None, "[other]"}) == 1000
    assert recording.stats["modes"]["cpu"]["samples_label_overflow"] == values["[other]"] > 100


@pytest.mark.parametrize("names, cause", [
    (["a b"], "ASCII"), (["x" * 64], "63"), (["service"], "itself"), (list("abcde"), "at most 4")])
def test_a_variable_that_cannot_be_a_label_is_refused(lab, names, cause):
    result = lab.run("record", "-p", 1, *(f"--context-var={name}" for name in names))
    assert result.returncode == 2 and cause in result.stderr
