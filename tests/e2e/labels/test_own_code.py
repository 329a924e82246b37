"""Which frames are the application's, and the tables and folded stacks that follow from that."""

import json
import re

import pytest

from support import profiler
from support.agent import Agent
from support.browser import Browser
from support.flames import Sketch
from support.folded import Stacks
from support.processes import wait_until

SERVER = "<module>@/srv/env/bin/gunicorn run@lib/gunicorn/app.py handle@lib/django/core.py"


def report(*args):
    done = profiler.run("report", *args)
    assert done.returncode == 0, done.stderr
    return done.stdout


def tables(text):
    """The rows of each table of a summary, by the words of its heading that follow the amounts."""
    blocks = [block.splitlines() for block in text.split("\n\n")[1:]]
    return {re.sub(r"^( *(own|total|old|new|change|samples)%?\b%?)+ +", "", heading).split("  ")[0]:
            [" ".join(row.split()) for row in rows] for heading, *rows in blocks}


def folded(path, *flags):
    text = report(path, "--my-code", "--group-by", "none", "-f", "collapsed", *flags)
    return {" ".join(frame.name for frame in stack) for stack in Stacks.parse(text)}


@pytest.mark.parametrize("stack, labels, flags, expected", [
    (f"{SERVER} view get@lib/django/db.py loads@std/json/decoder.py [lock_wait]", {}, [],
     "[django] view [django] [lock wait]"),
    ("main wrapper@std/functools.py get@lib/requests/api.py send@lib/urllib3/pool.py hook", {}, [],
     "main [requests] hook"),
    ("main dumps@std/json/__init__.py [gc]", {}, [], "main [json] [gc]"),
    ("main __init__@<string>", {}, [], "main [generated]"),
    ("main deflate@libz.so.1 tcp_sendmsg@[kernel]", {}, [], "main [libz]"),
    ("main wait@lib/poll/core.py", {}, [], "main [poll package]"),
    ("[truncated] get@lib/django/db.py view", {}, [], "[truncated] [django] view"),
    (f"{SERVER} view@lib/crm/views.py", {}, [], "[crm]"),
    (f"{SERVER} view@lib/crm/views.py", {"service": "crm.wsgi:app"}, [], "[django] view"),
    (f"{SERVER} view@lib/crm_api/views.py", {"service": "crm-api"}, [], "[django] view"),
    (f"{SERVER} get@lib/redis/client.py", {"service": "redis"}, [], "[redis]"),
    (f"{SERVER} view@lib/crm/views.py add@lib/crm2/x.py", {}, ["--app", "crm"],
     "[django] view [crm2]"),
    (f"{SERVER} view@lib/ns/crm/views.py add@lib/ns/base.py", {}, ["--app", "ns.crm"],
     "[django] view [ns]"),
    (f"{SERVER} view@lib/crm/views.py", {}, ["--app", "site-packages/crm/"], "[django] view"),
    ("<module>@/srv/env/bin/lint main@lib/linter/cli.py parse@std/ast.py", {}, [],
     "[lint] main [ast]"),
    ("_run_code@std/runpy.py <module>@lib/linter/__main__.py main@lib/linter/cli.py", {}, [],
     "[runpy] <module> main"),
    ("<module>@/srv/env/bin//celery run@lib/celery/app.py job", {}, [], "[celery] job"),
    ("<module>@/home/ops/bin/backup.py copy@std/shutil.py", {}, [], "<module> [shutil]"),
])
def test_folding(tmp_path, stack, labels, flags, expected):
    path = Sketch().add(stack, 1, **labels).write(tmp_path / "a.pprof")
    assert folded(path, *flags) == {expected}


def test_short_paths_of_other_tools(tmp_path):
    path = tmp_path / "py-spy.txt"
    path.write_text("<module> (gunicorn:8);run (threading.py:9);inner (django/core/handlers.py:5);"
                    "view (crm/views.py:7);dumps (json/__init__.py:2) 4\n")
    assert folded(path) == {"[django] view [json]"}


def test_other_formats_agree_on_the_application(tmp_path):
    path = (Sketch().add(f"{SERVER} view@lib/crm/views.py", 1, 0, tid="1")
            .write(tmp_path / "a.pprof"))
    for flags, names in [([], []), (["--app", "crm"], ["view"])]:
        frames = json.loads(report(path, "-f", "sentry", *flags))["profile"]["frames"]
        assert [frame["function"] for frame in frames if frame["in_app"]] == names
        assert (">application<" in report(path, "-f", "svg", *flags)) == bool(names)


def test_a_bad_app_is_told(tmp_path):
    path = Sketch().add("main", 1).write(tmp_path / "a.pprof")
    refused = profiler.run("report", path, "--app", "crm,erp")
    assert refused.returncode == 2 and "--app takes one package or path" in refused.stderr
    assert "--app crm matches no sampled function" in profiler.run(
        "report", path, "--app", "crm").stderr


def site(query_samples=500):
    return (Sketch()
            .add(f"{SERVER} orders:13 get@lib/django/db.py", query_samples, service="web",
                 endpoint="/orders", node="web-3")
            .add(f"{SERVER} orders:14 tax:30", 200, service="web", endpoint="/orders")
            .add(f"{SERVER} render@lib/django/template.py", 200, service="web", endpoint="/\x1b")
            .add(SERVER, 100, service="web"))


def test_the_summary_opens_with_endpoints_and_own_code(tmp_path):
    path = site().write(tmp_path / "a.pprof")
    found = tables(report(path))
    assert list(found) == ["endpoint", "application line, with its libraries",
                           "application function, with its libraries", "function", "line"]
    assert found["endpoint"] == ["70.0% 7.00s /orders orders (shop.py:13)",
                                 r"20.0% 2.00s /\x1b [django]"]
    assert found["application line, with its libraries"] == [
        "50.0% 5.00s 50.0% 5.00s orders (shop.py:13) 100% in [django]",
        "20.0% 2.00s 20.0% 2.00s tax (shop.py:30)",
        "0.0% 0.00s 20.0% 2.00s orders (shop.py:14)",
        "30.0% 3.00s outside the application's code"]
    assert found["application function, with its libraries"][0] == (
        "50.0% 5.00s 70.0% 7.00s orders (shop.py)")
    assert found["function"][0].endswith(" get (db.py)")

    grouped = report(path, "--group-by", "node,endpoint")
    assert grouped.count("  endpoint") == 1
    assert tables(grouped)["endpoint"][::3] == ["50.0% 5.00s [node web-3] [endpoint /orders]",
                                                "10.0% 1.00s [no node] [no endpoint]"]


@pytest.mark.parametrize("stack", ["main work", "_bootstrap@std/threading.py work", SERVER])
def test_no_table_repeats_another(tmp_path, stack):
    path = Sketch().add(stack, 100).write(tmp_path / "a.pprof")
    assert set(tables(report(path))) <= {"function", "line"}


def test_a_comparison_opens_with_them_too(tmp_path):
    old, new = site().write(tmp_path / "old.pprof"), site(900).write(tmp_path / "new.pprof")
    found = tables(profiler.run("diff", old, new).stdout)
    assert list(found.items())[:2] == [
        ("endpoints, more", ["+0.400 0.700 1.100 +57.1% 700/1100 /orders (web)"]),
        ("application, slower or more",
         ["+0.400 0.500 0.900 +0.400 0.700 1.100 +80.0% 500/900 orders (shop.py)"])]
    assert found["slower or more"][0].endswith(" get (db.py)")
    assert profiler.run("diff", old, new, "--my-code", "-o", tmp_path / "d.pb.gz").returncode == 0
    assert folded(tmp_path / "d.pb.gz", "--app", "django") == {"[django] orders [django]"}


@pytest.mark.pythons("3.8", "3.14")
def test_imports_read_by_line_and_module(lab, python):
    installed = lab.folder / "site-packages"
    installed.mkdir()
    (installed / "heavy.py").write_text("import heavier\nsum(range(3_000_000))\n")
    (installed / "heavier.py").write_text("sum(range(10_000_000))\n")
    (lab.folder / "settings.py").write_text("import heavy\n")
    (lab.folder / "start.py").write_text("import os\nimport settings\n")
    recording = lab.recorder("--", python, lab.folder / "start.py",
                             env={"PYTHONPATH": installed}).finish()

    text = report(recording.pprof_path)
    assert re.search(r" <module> \(settings\.py:1\) \d+% in \[import heavy\]$",
                     tables(text)["application line, with its libraries"][0])
    assert {row.split(maxsplit=2)[2]
            for row in tables(text)["import, with those that it leads to"][:3]} == {
        "[import settings] in <module> (start.py:2)", "[import heavy] in <module> (settings.py:1)",
        "[import heavier] in <module> (heavy.py:1)"}
    assert "<frozen importlib" not in text
    assert "<module> <module> [import heavy]" in folded(recording.pprof_path)
    assert any(frame.name == "_find_and_load" for stack in recording.stacks for frame in stack)


@pytest.mark.pythons("3.14")
def test_the_agents_page_takes_app(host, python):
    installed = host.folder / "site-packages"
    installed.mkdir()
    (installed / "crm.py").write_text("def spin():\n    while True:\n        pass\n")
    host.spawn(python, "-c", "import crm; crm.spin()", env={"PYTHONPATH": installed})
    agent = Agent(host, "--listen", "127.0.0.1:0", "--interval", "200ms", "--app", "crm")
    page = wait_until(lambda: b'"spin"' in (body := agent.get("/").body) and body, "a window")
    (host.folder / "page.html").write_bytes(page)
    with Browser() as browser:
        browser.open(host.folder / "page.html")
        browser.click("#listed [value=own]")
        assert browser.texts("#table tbody td:last-child") == ["spin crm.py"]
