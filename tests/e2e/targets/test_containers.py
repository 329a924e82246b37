"""Real runc containers: their stacks, their names, and the options that choose them."""

import json
import subprocess
import uuid
from pathlib import Path

import pytest

from support import pprof
from support.containers import Node, new_id
from support.folded import Stacks
from support.listing import listed
from support.paths import PROGRAM
from support.privileges import LEAST
from support.processes import TIMEOUT_S
from support.truth import assert_found


@pytest.fixture
def node(host):
    return Node(host)


def start_pod(node, python, pod, namespace, container, seconds=0.15):
    """A container in a cgroup as containerd names it, with the kubelet's log link."""
    identity, uid = new_id(), str(uuid.uuid4()).replace("-", "_")
    node.path(f"/var/log/containers/{pod}_{namespace}_{container}-{identity}.log").touch()
    cgroup = f"kubepods-pod{uid}.slice:cri-containerd:{identity}"
    return node.start(identity, python, "spin.py", seconds, cgroup=cgroup), identity


@pytest.mark.pythons("2.7", "debian", "3.14")
@pytest.mark.parametrize("rootless", [False, True], ids=["root", "user-namespace"])
def test_a_container_that_starts_during_the_recording(node, python, rootless):
    recorder = node.host.recorder("--container", "web")
    truth = node.start("web", python, "spin.py", 0.15, rootless=rootless).turn()
    recording = recorder.stop()
    assert truth["pid"] == 1
    assert_found(recording, truth)
    assert {stack[0].name for stack in recording.stacks} == {"[service web]"}


@pytest.mark.pythons("debian")
def test_an_interpreter_that_only_the_container_has(node, python):
    child = node.start("web", "/app/server", "spin.py", 0.15, files={"server": python.path},
                       env=[f"PYTHONHOME={python.prefix}"], rootless=True)
    [row] = listed(node.host)
    recorder = node.host.recorder("-p", row["pid"])
    truth = child.turn()
    recording = recorder.stop()
    assert_found(recording, truth)
    paths = {frame.path for sample in pprof.read(recording.pprof_path) for frame in sample.stack}
    assert "/app/spin.py" in paths


@pytest.mark.pythons("debian")
def test_pods_are_named_and_chosen(node, python):
    shop, identity = start_pod(node, python, "shop-7d9c6b5f48-x2k9p", "prod", "web")
    start_pod(node, python, "db-0", "test", "main", seconds=0.25)
    [row] = listed(node.host, "--namespace", "prod")
    names = {"service": "shop", "pod": "shop-7d9c6b5f48-x2k9p", "namespace": "prod",
             "container": "web", "container_id": identity}
    assert names.items() <= row.items()

    mount = Path("/sys/fs/cgroup")
    folder = next(found for hierarchy in [mount, *mount.iterdir()]
                  if (found := hierarchy / row["cgroup"].lstrip("/")).is_dir())
    assert listed(node.host, "--cgroup", folder) == [row]

    choices = [("--pod", row["pod"]), ("--namespace", "prod"), ("--service", "shop"),
               ("--container", "web"), ("--container", identity[:12]),
               ("--cgroup", row["cgroup"]), ("--match", r"spin\.py 0\.15")]
    for choice in choices:
        recorder = node.host.recorder(*choice)
        truth = shop.turn()
        recording = recorder.stop()
        assert_found(recording, truth)
        assert recording.stats["processes"] == 1, choice
    for sample in pprof.read(recording.pprof_path):
        assert names.items() <= sample.labels.items()


@pytest.mark.pythons("debian")
def test_the_hosts_files_are_found_from_another_mount_namespace(node, python):
    start_pod(node, python, "db-0", "prod", "main")
    hidden = 'mount -t tmpfs tmpfs /var/log && exec "$0" ps --json'
    ps = node.host.spawn("unshare", "--mount", "sh", "-c", hidden, PROGRAM)
    [row] = json.loads(ps.popen.communicate(timeout=TIMEOUT_S)[0])
    assert (row["pod"], row["service"]) == ("db-0", "db")


@pytest.mark.pythons("debian")
def test_names_come_from_the_runtimes_state(node, python):
    identity = new_id()
    state = f"/run/containerd/io.containerd.runtime.v2.task/default/{identity}/config.json"
    node.path(state).write_text(json.dumps({"annotations": {"nerdctl/name": "billing"}}))
    node.start(identity, python, "spin.py", cgroup=f"nerdctl-{identity}.scope")
    [row] = listed(node.host)
    assert (row["container"], row["service"], row["pod"]) == ("billing", "billing", None)


@pytest.mark.pythons("debian")
@pytest.mark.parametrize("name, labels", [
    ("ecs-shop-42-web-e4a8c1f0b2d6a9c3f501", {"com.amazonaws.ecs.task-definition-family": "shop"}),
    ("shop-5456bd7a-9fc0-c0dd-6131-cbee77f57577", {}),
    ("shop.1.k3v0w8yqz1m5r7t2x9c4b6n0d", {"com.docker.swarm.service.name": "shop"}),
], ids=["ecs", "nomad", "swarm"])
def test_a_service_has_no_part_that_an_orchestrator_generated(node, python, name, labels):
    identity = new_id()
    state = f"/run/containerd/io.containerd.runtime.v2.task/default/{identity}/config.json"
    node.path(state).write_text(json.dumps({"Name": f"/{name}", "Config": {"Labels": labels}}))
    node.start(identity, python, "spin.py", cgroup=f"docker-{identity}.scope")
    [row] = listed(node.host, "--container", name)
    assert (row["container"], row["service"]) == (name, "shop")


@pytest.mark.pythons("debian")
def test_an_unknown_runtime_gives_the_short_id(node, python):
    identity = new_id()
    node.start(identity, python, "spin.py", cgroup=f"novel-{identity}.scope")
    [row] = listed(node.host)
    assert (row["container"], row["service"], row["ok"]) == (identity[:12], "spin.py", True)


@pytest.mark.pythons("debian")
def test_the_profiler_in_a_container_sees_only_that_container(node, python):
    """It has only the capabilities that docs/containers.md asks for."""
    node.host.spawn(python, "-c", "def outside():\n while True: pass\noutside()")
    busy = "import os\ndef inside():\n print(os.getpid(), flush=True)\n while 1: pass\ninside()"
    script = (f"{python.path} -c '{busy}' | "
              "(read pid; /app/pyspybpf --all -d 500ms -r 499 -f collapsed; kill $pid)")
    child = node.run("profiler", "sh", "-c", script, files={"pyspybpf": PROGRAM},
                     capabilities=[f"CAP_{name.upper()}" for name in LEAST], stderr=subprocess.PIPE)
    output, errors = child.popen.communicate(timeout=TIMEOUT_S)
    stacks = Stacks.parse(output.decode())
    assert stacks.through("inside").total() == stacks.total() > 0, errors


@pytest.mark.pythons("debian")
def test_in_a_container_no_sample_lacks_its_thread(host, python):
    """An ending thread runs on for a moment after it has given up its id in the namespace."""
    recording, _ = host.record(host.start(python, "lives.py", "brief_threads", 10000),
                               rate_hz=4999)
    assert recording.stats["samples"] > 0
    assert recording.stats["modes"]["cpu"]["samples_no_thread"] == 0
    assert "no thread" not in recording.stderr
