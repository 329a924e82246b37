"""A Django site, installed as a package: the first screen names its endpoints and its lines."""

import re
import shutil
import subprocess

import pytest

from support.needs import need_program
from support.paths import WORKLOADS
from support.terminal import Terminal

pytestmark = pytest.mark.parametrize("frameworks", ["3.13"], indirect=True)

PORT = 8000  # in the test's own network namespace
SOURCE = (WORKLOADS / "lending.py").read_text().split("\n")
QUERY_LINE = 1 + next(index for index, line in enumerate(SOURCE) if "# a query for" in line)
QUERY = rf"lending/wsgi\.py:{QUERY_LINE}\)? +\d+% in \[django\]"


@pytest.fixture
def client(host, frameworks):
    package = host.folder / "site-packages" / "lending"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    shutil.copy(WORKLOADS / "lending.py", package / "wsgi.py")
    host.spawn(frameworks, frameworks.prefix / "bin" / "gunicorn", "--bind", f"127.0.0.1:{PORT}",
               "lending.wsgi:application", env={"PYTHONPATH": package.parent},
               stderr=subprocess.DEVNULL)
    return host.start(frameworks, "client.py", PORT, *["/loans", "/fines/20"] * 5000)


def first_screen(done):
    assert done.returncode == 0, done.stderr
    return "\n".join(line[:80] for line in done.stdout.split("\n")[:24])


def test_the_summary_and_a_count_of_calls(host, client):
    client.resume()
    screen = first_screen(host.run("--all", "-d", 2, "-r", 499))
    assert re.search(r"s  /loans +list_loans", screen), screen
    assert re.search(r"s  /fines/<int:days> +fine", screen), screen
    assert re.search(rf"list_loans \(lending/wsgi\.py:{QUERY_LINE}\)", screen), screen
    assert "gunicorn" not in screen.split("  service\n")[0]

    screen = first_screen(host.run("trace", "--service", "lending.wsgi:application", "--call",
                                   "CursorWrapper.execute", "-d", 1))
    assert re.search(rf"application line.*\n +9\d\.\d% .*wsgi\.py:{QUERY_LINE}\)", screen), screen


def test_top(host, client):
    need_program("tmux")
    client.resume()
    top = Terminal(host).launch("--all")
    top.expect("ENDPOINT", " /loans ", " /fines/<int:days> ", QUERY, "fine lending/wsgi")
    top.type("//loans\n\n")
    top.expect("› /loans", QUERY, without="fine|ENDPOINT")
    top.press("c", "f")
    top.expect(r"my code", r"^.\[django\].*\n.list_loans.*\n.*\[django\]")
    top.press("c", "f", "a")
    top.expect(r" django/db/", without="APPLICATION")
    top.tmux("resize-window", "-x", 140, "-y", 24)
    top.expect(r"COMMAND.*\n.* fork of \d+: gunicorn --bind")
