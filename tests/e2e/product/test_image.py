"""The image's files, run by runc as a kubelet would run the DaemonSet's pod."""

import json
import re
import subprocess
import uuid

import pytest

from support.agent import Agent, windows
from support.containers import Node, new_id
from support.folded import Stacks
from support.making import make
from support.manifests import find, kustomize, pod_of
from support.paths import BUILD, ROOT, SANITIZED
from support.privileges import perf_events_need_sys_admin
from support.processes import TIMEOUT_S, wait_until

IMAGE_ROOT = BUILD / "image-root"
TOKEN = "a-token-for-the-test"
# What runtimes give every container that is not privileged.
USUAL_MOUNTS = [
    {"destination": "/proc", "type": "proc", "source": "proc"},
    {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
    {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
]
MASKED = ["/proc/kcore", "/proc/keys", "/proc/timer_list", "/proc/sched_debug", "/sys/firmware"]


def instruction(name):
    return re.search(rf"^{name} (.*)", (ROOT / "deploy/image/Containerfile").read_text(), re.M)[1]


def bind_mount(node, mount, volume):
    source = volume.get("hostPath", {}).get("path", f"/run/volumes/{volume['name']}")
    node.path(source).mkdir(exist_ok=True)
    if "secret" in volume:
        node.path(f"{source}/token").write_text(TOKEN)
    return {"destination": mount["mountPath"], "type": "bind", "source": source,
            "options": ["rbind", "ro" if mount.get("readOnly") else "rw"]}


def runtime_config(node, objects, variables):
    """The host is the lab: its PID namespace is the one that hostPID gives."""
    pod = pod_of(objects)
    (container,) = pod["containers"]
    context = container["securityContext"]
    assert context["seccompProfile"]["type"] == "Unconfined", "this test applies no policy"
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    variables = {**find(objects, "ConfigMap")["data"], **variables,
                 **{entry["name"]: "node-1" for entry in container["env"]}}
    namespaces = ["mount", "ipc", "uts", "cgroup"] + ([] if pod["hostPID"] else ["pid"])
    memory_mib = int(container["resources"]["limits"]["memory"].removesuffix("Mi"))
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "root", "readonly": context["readOnlyRootFilesystem"]},
        "mounts": USUAL_MOUNTS + [bind_mount(node, mount, volumes[mount["name"]])
                                  for mount in container["volumeMounts"]],
        "process": {
            "args": json.loads(instruction("ENTRYPOINT")) + container["args"],
            "cwd": "/",
            "env": instruction("ENV").split() + [f"{k}={v}" for k, v in variables.items()],
            "user": {"uid": context["runAsUser"], "gid": context["runAsGroup"]},
            "noNewPrivileges": not context["allowPrivilegeEscalation"],
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), [
                f"CAP_{name}" for name in context["capabilities"]["add"]]),
        },
        "linux": {"cgroupsPath": f"pyspybpf-test-{new_id()[:8]}", "maskedPaths": MASKED,
                  "readonlyPaths": ["/proc/sys"],
                  "resources": {"memory": {"limit": memory_mib << 20}},
                  "namespaces": [{"type": kind} for kind in namespaces]},
    }


def start_agent(node, objects, **variables):
    config = runtime_config(node, objects, variables)
    node.path("/run/agent/config.json").write_text(json.dumps(config))
    node.call("cp", "-a", IMAGE_ROOT, "/run/agent/root")
    node.host.callback(node.call, node.runc, "delete", "--force", "agent")
    return Agent(node.host, wrapper=("sh", "-c", f"exec {node.runc} run -b /run/agent agent"))


@pytest.fixture(scope="module", autouse=True)
def image_root():
    make("image-root")


@pytest.fixture
def node(host):
    node = Node(host)
    node.call("mount", "-t", "tmpfs", "tmpfs", "/var/lib")
    return node


@pytest.mark.pythons("3.12")
def test_the_daemonset_profiles_another_container(node, python, tmp_path):
    objects = kustomize(*["sys-admin"] * perf_events_need_sys_admin(), folder=tmp_path)
    identity, uid = new_id(), str(uuid.uuid4()).replace("-", "_")
    node.path(f"/var/log/containers/shop-0_prod_web-{identity}.log").touch()
    target = node.start(identity, python, "spin.py", 0.3, rootless=True,
                        cgroup=f"kubepods-pod{uid}.slice:cri-containerd:{identity}")
    # Nothing listens there: the push is to show that libcurl loads.
    agent = start_agent(node, objects, PYSPYBPF_INTERVAL="200ms", PYSPYBPF_RATE=499,
                        PYSPYBPF_OTLP="http://127.0.0.1:4318")

    probe = pod_of(objects)["containers"][0]["readinessProbe"]["httpGet"]
    assert agent.port == pod_of(objects)["containers"][0]["ports"][0]["containerPort"]
    wait_until(lambda: agent.get(probe["path"]).status == 200, "the probe to pass")
    target.turn()
    history = node.path("/var/lib/pyspybpf")
    before = len(windows(history))
    wait_until(lambda: len(windows(history)) > before + 1, "the work's last window")
    assert agent.get("/metrics").status == 401
    metrics = agent.get("/metrics", {"Authorization": f"Bearer {TOKEN}"}).body.decode()
    assert re.search(r"^pyspybpf_samples_total\S* [1-9]", metrics, re.M)

    report = node.host.spawn(
        node.runc, "exec", "agent", "pyspybpf", "report", "/var/lib/pyspybpf", "-f", "collapsed",
        "--where", "namespace=prod", "--where", "pod=shop-0", "--where", "container=web",
        stderr=subprocess.PIPE)
    output, errors = report.popen.communicate(timeout=TIMEOUT_S)
    stacks = Stacks.parse(output.decode())
    assert stacks.through("inner").total() > stacks.total() / 2, errors
    agent.stop()


def test_the_image_is_small_and_has_no_other_program():
    files = [path for path in IMAGE_ROOT.rglob("*") if path.is_file() and not path.is_symlink()]
    assert [path.name for path in files if path.parent.name in ("bin", "sbin")] == ["pyspybpf"]
    assert sum(path.stat().st_size for path in files) < 30 << 20 or SANITIZED
    # Debian 13 has added "t64" to some names.
    records = {path.name.removesuffix("t64") for path in files if path.parent.name == "status.d"}
    assert {"libcurl4", "libzstd1"} <= records
