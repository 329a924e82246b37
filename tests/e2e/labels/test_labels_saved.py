"""Choosing saved samples by endpoint, place and trace, and what each format makes of the labels."""

import gzip

import pytest

from support import made_up, otlp, pprof, profiler, receivers
from support.agent import Agent
from support.made_up import PERIOD_NS, START_NS, Tick, span

WEB = {"service": "shop.wsgi:application", "pid": "7", "tid": "8", "container": "web",
       "container_id": "ab12" * 16, "pod": "shop-0", "namespace": "prod"}
JOBS = {"service": "jobs.py", "pid": "9", "tid": "9", "container": "web2", "container_id": "web2"}
ROWS = [("order", 5, {**WEB, "endpoint": "/orders/{id}", **span(1, 1), "tenant": "acme"}),
        ("query", 2, {**WEB, "endpoint": "/orders/{id}", **span(1, 2), "tenant": "acme"}),
        ("order", 4, {**WEB, "endpoint": "/orders/{id}", **span(2, 3), "tenant": "zeta"}),
        ("browse", 20, {**WEB, "endpoint": "/catalog"}),
        ("accept", 1, WEB),
        ("send", 3, {**JOBS, "endpoint": "mail.receipt", **span(1, 4)})]
TRACE = span(1, 1)["trace_id"]
HOUR_NS = 3600 * 10**9


def ticks(rows):
    return [Tick(30 * index * PERIOD_NS, f"main|{leaf}", count, tuple(labels.items()))
            for index, (leaf, count, labels) in enumerate(rows)]


def run(*args):
    done = profiler.run(*args)
    assert done.returncode == 0, done.stderr
    return done


def leaves(*args):
    text = run("report", "-f", "collapsed", "--group-by", "none", *args).stdout
    return {line.split(";")[-1].split()[0]: int(line.split()[-1]) for line in text.splitlines()}


@pytest.fixture
def saved(tmp_path):
    return made_up.save(tmp_path / "in.pprof", ticks(ROWS))


@pytest.fixture
def history(tmp_path):
    """Three windows, hours apart. The trace runs through the first two."""
    others = [("browse", 1, {**WEB, "endpoint": "/catalog", **span(it, it)})
              for it in range(100, 130)]
    return made_up.save_history(tmp_path / "history", {
        START_NS: ticks(ROWS), START_NS + 2 * HOUR_NS: ticks([*ROWS[1:2], *others]),
        START_NS + 5 * HOUR_NS: ticks(others)})


def test_an_endpoint_is_chosen_by_its_whole_name(saved):
    assert leaves(saved, "--endpoint", "/orders/{id}") == {"order": 9, "query": 2}
    assert leaves(saved, "--endpoint", "mail.receipt") == {"send": 3}
    assert leaves(saved, "--endpoint", "/orders") == {}
    assert leaves(saved, "--where", "endpoint=") == {"accept": 1}
    assert leaves(saved, "--endpoint", "/orders/{id}", "--where", "tenant=zeta") == {"order": 4}
    assert leaves(saved, "--endpoint", "/catalog", "--where", "endpoint=mail.receipt") == {}


@pytest.mark.parametrize("args, total", [
    (["--service", "shop.wsgi:application"], 32), (["--service", "shop.wsgi"], 32),
    (["--service", "shop"], 0), (["--service", "jobs"], 3), (["--service", "jobs.py.service"], 3),
    (["--container", "web"], 32), (["--container", "ab12a"], 32), (["--container", "web2"], 3),
    (["--container", "we"], 0), (["--pod", "shop-0"], 32), (["--pod", "shop"], 0),
    (["--namespace", "prod"], 32), (["--namespace", "prod", "--service", "jobs"], 0),
])
def test_places_match_as_on_live_processes(saved, args, total):
    assert sum(leaves(saved, *args).values()) == total


@pytest.mark.parametrize("args, sentences", [
    (["--endpoint", "/orders/7"],
     "None has endpoint '/orders/7'; they have '/catalog', '/orders/{id}', 'mail.receipt'."),
    (["--service", "shop", "--pod", "shop-0"],
     "None has service 'shop'; they have 'shop.wsgi:application', 'jobs.py'."),
    (["--where", "tenant=a", "--where", "tenant=b", "--namespace", "dev"],
     "None has tenant 'a' or 'b'; they have 'acme', 'zeta'. "
     "None has namespace 'dev'; they have 'prod'."),
    (["--where", "region=eu"], "None has the label 'region'."),
    (["--focus", "nothing", "--service", "jobs"], "None has a function that matches --focus."),
    (["--service", "jobs", "--endpoint", "/catalog"],
     "Each filter alone is met by some. Give fewer at once."),
])
def test_a_filter_that_matches_nothing_names_what_exists(saved, args, sentences):
    assert run("report", saved, *args).stderr.endswith(f"passes the filters. {sentences}\n")


def test_that_list_is_short_and_stays_text(tmp_path):
    rows = [("work", 1 + it, {"endpoint": f"/{it}\x1b[2J\n" + "€" * 60}) for it in range(20)]
    path = made_up.save(tmp_path / "in.pprof", ticks(rows))
    message = run("report", path, "--endpoint", "/").stderr
    assert "they have '/19\\x1b[2J\\x0a" + "€" * 30 + "...', '/18" in message
    assert message.endswith("...' and 12 more.\n") and message.count("\n") == 1
    assert "'trace_id', which comes from --spans." in run(
        "report", path, "--where", f"trace_id={TRACE}").stderr


@pytest.mark.parametrize("args", [["--endpoint", "mail.receipt"], ["--service", "jobs"]])
def test_diff_chooses_on_both_sides(saved, tmp_path, args):
    new = made_up.save(tmp_path / "new.pprof",
                       ticks([(leaf, 2 * count, labels) for leaf, count, labels in ROWS]))
    text = run("diff", saved, new, *args).stdout
    assert "send" in text and "browse" not in text
    run("diff", saved, new, *args, "-o", tmp_path / "delta.pb.gz")
    _, samples = receivers.pprof_samples(gzip.decompress((tmp_path / "delta.pb.gz").read_bytes()))
    assert [(stack[-1][0], values[0]) for stack, values, _ in samples] == [("shop.send", 3)]


def test_one_trace_comes_out_of_a_file_and_a_long_history(saved, history, tmp_path):
    where = "--where", f"trace_id={TRACE}"
    assert leaves(saved, *where) == {"order": 5, "query": 2, "send": 3}
    assert leaves(history, *where) == {"order": 5, "query": 4, "send": 3}
    assert leaves(history, *where, "--service", "jobs") == {"send": 3}
    run("report", history, *where, "--group-by", "none", "-o", tmp_path / "one.pb.gz")
    assert [it.labels for it in pprof.read(tmp_path / "one.pb.gz")] == [
        labels for _, _, labels in ROWS if labels.get("trace_id") == TRACE]
    assert "and 24 more." in run("report", history, "--where", "trace_id=1").stderr


def test_only_pprof_and_otlp_hold_ids_and_variables(saved, tmp_path):
    page, kept = tmp_path / "out.html", tmp_path / "out.pb.gz"
    run("report", saved, "-o", page, "-o", kept)
    run("report", saved, "-o", tmp_path / "alone.html")
    assert page.read_text() == (tmp_path / "alone.html").read_text()
    assert "mail.receipt" in page.read_text()
    for value in [TRACE, "acme"]:
        assert value not in page.read_text()
        assert value.encode() in gzip.decompress(kept.read_bytes())


def test_otlp_has_routes_jobs_links_and_variables(tmp_path):
    odd = [{"trace_id": TRACE}, {**span(5, 5), "trace_id": "0" * 32},
           {**span(5, 5), "span_id": "g" * 16}, {**span(5, 5), "span_id": "abc"}]
    rows = [*ROWS, *[("odd", 1, {**JOBS, **it}) for it in odd]]
    run("report", made_up.save(tmp_path / "in.pprof", ticks(rows)), "-o", tmp_path / "a.otlp.pb")
    samples = otlp.Reader().read((tmp_path / "a.otlp.pb").read_bytes())
    web, jobs, order = {"thread.id": 8}, {"thread.id": 9}, {"http.route": "/orders/{id}"}
    assert [(it.total(), it.attributes, it.link) for it in samples] == [
        (5, {**web, **order, "tenant": "acme"}, span(1, 1)),
        (2, {**web, **order, "tenant": "acme"}, span(1, 2)),
        (4, {**web, **order, "tenant": "zeta"}, span(2, 3)),
        (20, {**web, "http.route": "/catalog"}, None), (1, web, None),
        (3, {**jobs, "endpoint": "mail.receipt"}, span(1, 4)),
        *[(1, {**jobs, **it}, None) for it in odd]]
    assert len({tuple(it.resource.items()) for it in samples}) == 2


def test_the_agents_page_chooses_by_them_over_a_long_span(host, history):
    agent = Agent(host, "--listen", "127.0.0.1:0", "--data-dir", history, "--retain", "unlimited")

    def page(query):
        reply = agent.get(f"/?since=2023-11-01&until=2023-12-01&{query}")
        assert reply.status == 200, reply.body
        names = {it for it, _, _ in ROWS if f'"{it}"'.encode() in reply.body}
        return names, reply.body.decode()

    everything, text = page("")
    assert everything == {it for it, _, _ in ROWS}
    assert "/catalog" in text and TRACE not in text and "acme" not in text
    assert page(f"trace_id={TRACE}")[0] == {"order", "query", "send"}
    assert page("endpoint=mail.receipt")[0] == {"send"}
    assert page("where=tenant%3Dzeta")[0] == {"order"}
