"""Hours of history: its plot, the sums that make it quick, and several hosts by URL."""

import json
import re

import pytest

from support import pprof
from support.agent import windows
from support.histories import DEATH, GAP, RESTART, SPIKE, WINDOW_S, WINDOWS, Hours
from support.processes import wait_until
from support.receivers import HANG, Answer, Server

UTC = {"TZ": "UTC"}


@pytest.fixture
def hours(host):
    return Hours(host.folder / "a")


def output(lab, *args, **env):
    done = lab.run(*args, env={**UTC, **env})
    assert done.returncode == 0, done.stderr
    return done.stdout


def url(agent):
    return f"http://127.0.0.1:{agent.port}"


def sums(hours):
    return sorted(hours.folder.glob("*.sum"))


def make_sums(host, hours, count=10):
    agent = hours.serve(host, interval="100ms")
    wait_until(lambda: len(sums(hours)) == count, "nine small sums and a large one")
    agent.stop()


def test_the_plot_shows_the_spike_the_gap_the_restart_and_the_death(host, hours):
    lines = output(host, "report", hours.folder).split("\n")
    assert lines[2].strip() == (f"peak  cores from {hours.text(0, '%F %T')} to "
                                f"{hours.text(WINDOWS, '%F %T')} UTC")
    bars, shop, mail, marks = (line[11:] for line in lines[3:7])
    assert [row[48:].strip() for row in (bars, shop, mail)] == ["all", "shop", "mail"]

    def column(number):
        return number * 48 // WINDOWS

    assert bars.index("█") in (column(SPIKE[0]), column(SPIKE[-1]))
    assert lines[5].split()[0] == "0.10"
    assert bars[column(GAP[50])] == " " and marks[column(GAP[50])] == "-"
    assert (marks.index("X"), marks.index("R")) == (column(DEATH), column(RESTART))
    assert marks[48:] == "  X death  R restart  - gap"
    by_endpoint = output(host, "report", hours.folder, "--service", "shop").split("\n")[3:6]
    assert [line[59:].strip() for line in by_endpoint] == ["all", "/orders", "/home"]
    assert "restart" not in output(host, "report", hours.folder, "--service", "mail")


def test_sums_change_no_answer_and_are_made_again(host, hours):
    until = ["--until", hours.text(WINDOWS)]
    queries = [until, [*until, "--since", hours.text(100), "--json"],
               [*until, "--endpoint", "/home"], [*until, "--group-by", "process"],
               [*until, "--where", "pid=30"],
               [*until, "--focus", "reprice"], [*until, "-f", "collapsed"]]

    def answers():
        return [sorted(output(host, "report", hours.folder, *query).split("\n"))
                for query in queries]

    expected = answers()
    make_sums(host, hours)
    assert answers() == expected
    for path in sums(hours)[::2]:
        path.write_bytes(path.read_bytes()[:-40])
    assert answers() == expected
    for path in sums(hours):
        path.unlink()
    make_sums(host, hours)

    # Only a reader of sums is not troubled by this.
    first = windows(hours.folder)[0]
    first.write_bytes(b"damaged")
    assert sorted(output(host, "report", hours.folder, *until).split("\n")) == expected[0]
    assert "damaged window" in host.run("report", hours.folder, "--group-by", "process").stderr


def test_a_sum_goes_with_any_of_its_windows(host, hours):
    make_sums(host, hours)
    query = ["report", hours.folder, "--until", hours.text(WINDOWS), "--json"]
    before = json.loads(output(host, *query))["total"]
    windows(hours.folder)[5].unlink()
    assert json.loads(output(host, *query))["total"] == before - 0.3 * WINDOW_S * 10**9
    void = {path for path in sums(hours) if path.name.endswith("_1.cpu.sum")}
    agent = hours.serve(host)
    assert len(void) == 2 and not void & set(sums(hours))
    on_disk = sum(-(-path.stat().st_size // 4096) * 4096 for path in hours.folder.glob("2*"))
    assert agent.metrics()["history_bytes"] == on_disk
    agent.stop()

    agent = hours.serve(host, "--retain", "4h", interval="100ms")
    wait_until(lambda: len(windows(hours.folder)) < 1100, "the limit")
    agent.stop()
    oldest = int(re.search(r"ms_(\d+)", windows(hours.folder)[0].name)[1])
    assert all(int(re.search(r"_(\d+)\.cpu", path.name)[1]) >= oldest for path in sums(hours))


def test_a_range_inside_windows_warns_of_the_true_span(host, hours):
    since, until = (hours.text(number)[:-1] + ".5Z" for number in (10, 11))
    done = host.run("report", hours.folder, "--since", since, "--until", until, env=UTC)
    assert " in 30.0 s" in done.stdout
    assert f"reaches from {hours.text(10)[:-1]}+00:00 to {hours.text(12)[:-1]}+00:00" in done.stderr
    exact = host.run("report", hours.folder, "--since", hours.text(10), "--until", hours.text(12))
    assert " in 30.0 s" in exact.stdout and exact.stderr == ""


def test_a_host_that_the_filter_leaves_out_adds_no_time(host):
    a, b = Hours(host.folder / "a", "a", 200), Hours(host.folder / "b", "b", 4, ago_s=9000)
    alone = output(host, "report", b.folder).split("\n")[0]
    assert "0.30 cores" in alone
    for inputs in [a.folder, b.folder], [*windows(a.folder), *windows(b.folder)]:
        assert output(host, "report", *inputs, "--where", "node=b").split("\n")[0] == alone


def test_agents_answer_as_their_folders_do(host, hours):
    other = Hours(host.folder / "b", "b", 50)
    make_sums(host, hours)
    folders, urls = [hours.folder, other.folder], [url(each.serve(host)) for each in (hours, other)]
    until = ["--until", hours.text(WINDOWS)]
    for query in [[], ["--since", hours.text(1270)], ["--service", "mail"], ["--where", "pid=30"],
                  ["--where", "endpoint=/orders", "--json"],
                  ["--focus", "reprice", "-f", "collapsed"]]:
        by_url, by_folder = (output(host, "report", *inputs, *until, "--group-by", "node", *query)
                             for inputs in (urls, folders))
        assert sorted(by_url.split("\n")) == sorted(by_folder.split("\n")), query
    assert "[node b];[service mail];" in output(host, "report", *urls, "-f", "collapsed")
    events = output(host, "events", *urls)
    assert events == output(host, "events", *folders)
    assert " on a process 11 (shop) ran out" in events
    assert output(host, "events", urls[0], "--service", "mail") == ""

    spike = ["--since", hours.text(SPIKE[0]), "--until", hours.text(SPIKE[-1])]
    calm = ["--base-since", hours.text(500), "--base-until", hours.text(550)]
    assert output(host, "diff", urls[0], urls[0], *spike, *calm) == \
        output(host, "diff", hours.folder, hours.folder, *spike, *calm)
    assert "shop on a: reprice takes 83%" in output(host, "explain", urls[0], hours.folder, *spike)


def test_the_history_as_pprof(host, hours):
    reply = hours.serve(host).get(
        f"/history?since={hours.text(SPIKE[0])}&until={hours.text(SPIKE[1])}&service=shop")
    (host.folder / "spike.pb.gz").write_bytes(reply.body)
    assert " in 15.0 s; cpu time 18.00 s" in output(host, "report", host.folder / "spike.pb.gz")
    assert len(pprof.read(host.folder / "spike.pb.gz")) == 3


def test_agents_that_fail_are_named_and_the_token_goes_nowhere_else(host):
    token = host.folder / "token"
    token.write_bytes(b"\xef\xbb\xbfsesame\r\n")
    good = url(Hours(host.folder / "a", count=20).serve(host, "--listen-token-file", token))
    bystander = Server(host)
    failing = {
        Server(host, default=HANG).url(): "raise --timeout",
        "http://127.0.0.1:1": "Check the agent",
        Server(host, default=Answer(302, {"Location": bystander.url()})).url(): "it redirects",
        Server(host, default=Answer(404)).url(): "serves no history",
        Server(host, default=Answer(body=b"<html>\x1b[2J\n")).url(): "no sense|no sum",
    }
    for command in "report", "events", "explain":
        done = host.run(command, good, *failing, "--token-file", token, "--timeout", "500ms",
                        env={"http_proxy": bystander.url(), "no_proxy": ""})
        assert done.returncode == 0 and "\x1b" not in done.stderr and "sesame" not in done.stderr
        [partial] = re.findall(r"^Partial: without (.*)\.$", done.stdout, re.M)
        assert set(partial.split(", ")) == set(failing), done
        for address, cause in failing.items():
            assert len(re.findall(rf"leaving out {address}: .*(?:{cause})", done.stderr)) == 1, done
    assert bystander.requests == []

    done = host.run("report", good)
    assert (done.returncode, done.stdout) == (1, "") and "--token-file" in done.stderr
    for args, cause in [(["http://me:sesame@127.0.0.1:1"], "takes no user"),
                        ([host.folder / "a", "--token-file", token], "no input is one")]:
        done = host.run("report", *args)
        assert done.returncode == 2 and cause in done.stderr and "sesame" not in done.stderr
