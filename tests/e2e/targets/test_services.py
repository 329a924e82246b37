"""The service of a process: under a title, in a pool, under a manager, and from --service-env."""

import json

import pytest

from support.job_tools import need_job_tools
from support.listing import listed
from support.paths import WORKLOADS
from support.processes import wait_until

BY_VARIABLE = ("--service-env", "FIRST", "--service-env", "SECOND")
EACH_WAY = pytest.mark.pythons("2.7", "3.9", "debian", "3.14t", rest="slow")


def services(host, *flags):
    return sorted(row["service"] for row in listed(host, *flags))


def roots(recording):
    return {stack[0].name for stack in recording.stacks}


@EACH_WAY
def test_a_title_does_not_hide_the_script_or_module(host, python):
    host.start(python, "retitled.py", "ray::IDLE")
    host.spawn(python, "-u", "-m", "retitled", "busy with job 7").receive()
    host.spawn(python, "-c", "import retitled; retitled.main()", "ray::train").receive()
    module = "retitled.py" if python.name == "2.7" else "retitled"  # 2.7 keeps only its file
    assert services(host) == ["ray", module, "retitled.py"]


@pytest.mark.pythons("3.14")
def test_a_worker_has_one_name_whenever_it_is_first_seen(host, python):
    early = host.start(python, "retitled.py", "ray::IDLE", "ray::train")
    recorder = host.recorder("--all")
    late = host.start(python, "retitled.py", "ray::serve")
    early.turn(), early.turn(), late.turn()
    assert roots(recorder.stop()) == {"[service retitled.py]"}


@pytest.mark.pythons("3.14")
def test_a_title_can_still_be_selected_by(host, python):
    child = host.start(python, "retitled.py", "billing: worker 3")
    host.start(python, "retitled.py", "mail")
    assert services(host, "--service", "billing") == ["billing"]
    recorder = host.recorder("--service", "billing")
    child.turn()
    assert roots(recorder.stop()) == {"[service billing]"}


def test_celery_with_setproctitle_is_named_after_its_application(host):
    python = need_job_tools()
    (host.folder / "orders.py").write_text(
        "import celery\napp = celery.Celery(broker='memory://')\n")
    host.spawn(python.prefix / "bin/celery", "-q", "-A", "orders", "worker", "-c", 2,
               cwd=host.folder, env={"C_FORCE_ROOT": "1", "SECOND": "back office"})
    wait_until(lambda: len(listed(host, "--match", r"^\[celeryd")) == 3, "three titles")
    assert services(host) == ["orders"] * 3
    assert services(host, *BY_VARIABLE) == ["back office"] * 3


def test_joblibs_workers_have_the_service_of_their_retitled_parent(host):
    script = host.folder / "farm.py"
    script.write_text("""\
import harness, joblib, setproctitle
setproctitle.setproctitle("farming: 0%")
harness.pause()
pids = joblib.Parallel(n_jobs=2)(joblib.delayed(harness.work)(0.2) for _ in range(2))
harness.pause(pids=[truth["pid"] for truth in pids])
""")
    child = host.start(need_job_tools(), script)
    recorder = host.recorder("--service", "farm")
    workers = child.turn()["pids"]
    recording = recorder.stop()
    assert recording.seconds(recording.stacks.through("burn")) > 0.3
    rows = listed(host)
    assert {row["pid"] for row in rows} >= {child.pid, *workers} > {child.pid}
    assert {row["service"] for row in rows} == {"farm.py"}


@pytest.mark.pythons("3.14")
def test_an_orphaned_worker_is_not_named_after_init(host, python):
    code = "from multiprocessing.spawn import os; print(0, flush=True); os.read(0, 1)"
    host.spawn("sh", "-c", '"$@"; exit', "sh", python, "-c", code).receive()
    assert services(host) == [python.path.name]


def test_supervisords_programs_are_services_of_their_own(host, cgroups):
    python = need_job_tools()
    config = host.folder / "supervisord.conf"
    config.write_text("[supervisord]\nnodaemon=true\nsilent=true\n" + "".join(
        f"[program:{name}]\ncommand={python.path} {WORKLOADS / script}\n"
        for name, script in [("mail", "spin.py"), ("sync", "retitled.py idle")]))
    host.spawn(*cgroups.prefix("supervisor.service"), python.prefix / "bin/supervisord", "-c",
               config, cwd=host.folder)
    wait_until(lambda: len(listed(host, "--match", "spin.py$|^idle$")) == 2, "both programs")
    assert "supervisor.service" in listed(host)[0]["cgroup"]
    assert services(host) == ["retitled.py", "spin.py", "supervisord"]
    assert services(host, "--service-env", "SUPERVISOR_GROUP_NAME") == [
        "mail", "supervisord", "sync"]
    assert services(host, "--service", "supervisor") == ["supervisor"] * 3


@pytest.mark.pythons("debian")
@pytest.mark.parametrize("unit, service", [
    ("slurmd.service", "spin.py"), ("slurmstepd.scope/job_42/step_0/user/task_0", "spin.py"),
    ("nomad.service", "spin.py"), ("shop.service", "shop")])
def test_only_a_programs_own_unit_names_it(host, cgroups, python, unit, service):
    cgroups.move(host.start(python, "spin.py"), unit)
    [row] = listed(host)
    assert row["cgroup"].endswith(unit) and row["service"] == service


@EACH_WAY
@pytest.mark.parametrize("titles", [[], ["idle"]], ids=["plain", "retitled"])
def test_the_first_variable_that_is_set_names_the_service(host, python, titles):
    cases = [({"FIRST": "a", "SECOND": "b"}, ("a", "FIRST")),
             ({"FIRST": "", "SECOND": "caf\udce9\x1b"}, ("caf\ufffd\x1b", "SECOND")),
             ({"SECOND": "x" * 9000}, ("x" * 200, "SECOND")),
             ({"FIRST_TOO": "a", "MY_FIRST": "b", "FIRS": "c"}, ("retitled.py", None))]
    expected = {host.start(python, "retitled.py", *titles, env=env).pid: names
                for env, names in cases}
    result = host.run("ps", "--json", *BY_VARIABLE)
    assert {row["pid"]: (row["service"], row["service_env"])
            for row in json.loads(result.stdout)} == expected
    assert not result.stderr


@pytest.mark.pythons("3.14")
def test_record_and_dump_select_by_a_variable(host, python):
    child = host.start(python, "retitled.py", "idle", env={"SECOND": "shop"})
    other = host.start(python, "retitled.py", "idle")
    flags = (*BY_VARIABLE, "--service", "shop")
    dumped = json.loads(host.run("dump", "--json", *flags).stdout)
    assert {thread["pid"] for thread in dumped} == {child.pid}
    recorder = host.recorder(*flags)
    child.turn(), other.turn()
    assert roots(recorder.stop()) == {"[service shop]"}


@pytest.mark.pythons("3.14")
def test_variables_that_cannot_be_read_get_one_warning(host, python):
    code = "import posix, retitled; del posix.environ; retitled.main()"
    for _ in range(2):
        host.spawn(python, "-c", code, "idle", env={"FIRST": "shop"}).receive()
    for command in [("ps",), ("record", "--all", "-d", "0.3")]:
        result = host.run(*command, *BY_VARIABLE)
        assert result.stderr.count("--service-env cannot read the variables of process") == 1
    assert services(host, *BY_VARIABLE) == ["idle"] * 2


def test_only_a_variables_name_is_taken(host):
    result = host.run("ps", "--service-env", "NAME=shop")
    assert result.returncode == 2 and "only a variable's name" in result.stderr
