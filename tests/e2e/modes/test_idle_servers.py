"""`--hide-idle` on real servers: every idle thread goes, and every wait in a handler stays."""

import subprocess
import time

import pytest

from support.folded import Stacks, is_whole
from support.frameworks import FRAMEWORK_VERSIONS, need_uwsgi_home
from support.needs import need_program
from support.paths import WORKLOADS
from support.waits import KINDS

GUNICORN = "gunicorn --bind 127.0.0.1:8000 --workers 1"
UVICORN = "uvicorn handlers:fastapi --port 8000"
CELERY = "celery -A handlers:celery worker --concurrency 2 --without-mingle --pool"
UWSGI = "uwsgi --http-socket 127.0.0.1:8000 --master --module handlers:plain"
SERVERS = {
    "gunicorn-sync": f"{GUNICORN} handlers:flask",
    "gunicorn-gthread": f"{GUNICORN} --threads 2 handlers:flask",
    "gunicorn-gevent": f"{GUNICORN} --worker-class gevent handlers:flask",
    "gunicorn-uvicorn": f"{GUNICORN} --worker-class uvicorn.workers.UvicornWorker handlers:fastapi",
    "uvicorn-asyncio": f"{UVICORN} --loop asyncio",
    "uvicorn-uvloop-supervised": f"{UVICORN} --loop uvloop --workers 2 "
                                 "--timeout-worker-healthcheck 100",
    "celery-prefork": f"{CELERY} prefork",
    "celery-threads": f"{CELERY} threads",
    "celery-solo": f"{CELERY} solo",
    "uwsgi": UWSGI,
    "uwsgi-threads": f"{UWSGI} --threads 2",
    "trio": f"python {WORKLOADS}/handlers.py trio",
}
IDLE_S = 0.5
WAITS = ("in_queue", "in_event", "in_future", "in_selector", "in_accept", "in_loop")
CASES = [pytest.param(version, name, marks=() if (version, name) == ("3.13", "gunicorn-gthread")
                      else pytest.mark.slow)
         for version in FRAMEWORK_VERSIONS for name in SERVERS]


def asleep(stacks):
    return stacks.where(lambda stack: stack[-1].name in KINDS[2:])


def check(host, python, argv, way="http", switches=False):
    """With `switches`, a handler that waits gives its thread back to the event loop."""
    server = host.spawn(*argv, stderr=subprocess.DEVNULL, cwd=host.folder,
                        env={"C_FORCE_ROOT": "1", "HOME": host.folder,
                             "XDG_RUNTIME_DIR": host.folder})
    client = host.start(python, "handlers.py", way)
    recorder = host.recorder("-p", server.pid, "-s", "-i", rate_hz=499)
    client.turn()
    time.sleep(IDLE_S)
    recording = recorder.stop()
    whole = asleep(recording.stacks)
    handling = whole.through("handle")
    assert switches or all(handling.through(wait) for wait in WAITS), handling
    # Between its requests uWSGI has no Python frames, and such waits are not always followed.
    assert "uwsgi" in str(argv[0]) or recording.seconds(whole - handling) > IDLE_S / 2, whole

    for saved in recording.pprof_path, recorder.folder / "out.folded":
        report = host.run("report", saved, "--hide-idle", "-f", "collapsed", "-o", "-")
        left = asleep(Stacks.parse(report.stdout))
        assert left.through("handle") == handling
        assert not left.through("[no python frame]").through("[poll]")
        # An idle thread would weigh at least IDLE_S. A worker that still starts may wait briefly.
        others = Stacks(left - handling).where(is_whole)
        assert recording.seconds(others) < IDLE_S / 2, others


@pytest.mark.parametrize("frameworks, name", CASES, indirect=["frameworks"])
def test_current_servers(host, frameworks, name):
    program, *args = SERVERS[name].split()
    programs = frameworks.prefix / "bin"
    if program == "celery":
        host.spawn(programs / "redis-server", "--bind", "127.0.0.1", "--save", "", cwd=host.folder)
    if program == "uwsgi":
        args += ["--home", need_uwsgi_home(frameworks)]
    check(host, frameworks, [programs / program, *args],
          "celery" if program == "celery" else "http", switches="gevent" in name)


@pytest.mark.pythons("debian")
def test_debians_gunicorn(host, python):
    check(host, python, [need_program("gunicorn"), *GUNICORN.split()[1:], "handlers:plain"])
