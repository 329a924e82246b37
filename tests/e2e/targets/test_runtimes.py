"""Containers under the real Podman, containerd and Docker of each Debian release."""

import json
import re
import shutil
import subprocess

import pytest

from support import runtimes
from support.folded import Stacks
from support.listing import listed
from support.making import make
from support.paths import BUILD, ROOT, WORKLOADS
from support.privileges import perf_events_need_sys_admin
from support.processes import TIMEOUT_S
from support.truth import assert_found

pytestmark = pytest.mark.slow

PYTHON_IMAGE = "localhost/python:test"
IMAGE = "localhost/pyspybpf:test"
SPIN = ("python3", "/app/spin.py", 0.3)


@pytest.fixture(scope="module", params=runtimes.RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def python_image(release, tmp_path_factory):
    folders = {".": runtimes.need_unpacked("python", release), "app": WORKLOADS}
    archive = runtimes.write_image(tmp_path_factory.mktemp("image") / "python.tar", PYTHON_IMAGE,
                                   folders, {"Env": ["PATH=/usr/bin"]})
    yield archive
    archive.unlink()


@pytest.fixture
def runtime(request, lab, cgroups, release, python_image):
    runtime = getattr(runtimes, request.param)(lab, cgroups, release)
    runtime.load(python_image)
    return runtime


def start(runtime, name):
    child = runtime.run(name, PYTHON_IMAGE, *SPIN)
    child.receive()
    return child


@pytest.mark.parametrize("runtime", ["Podman", "PodmanWithoutOverlays", "Containerd",
                                     "ContainerdInANamespace", "Docker"], indirect=True)
def test_containers_are_named_and_chosen(runtime):
    host = runtime.host
    early = host.recorder("--container", "web")
    web, mail = start(runtime, "web"), start(runtime, "mail")
    assert {(row["container"], row["service"], row["container_id"]) for row in listed(host)} == {
        (name, name, runtime.id_of(name)) for name in ("web", "mail")}

    late = host.recorder("--container", runtime.id_of("web")[:12])
    mail.turn()
    truth = web.turn()
    for recorder in early, late:
        recording = recorder.stop()
        assert_found(recording, truth)
        assert {stack[0].name for stack in recording.stacks} == {"[service web]"}


def flags_in_the_manual():
    text = (ROOT / "docs/install.md").read_text().replace("\\\n", "")
    return re.search(r"podman run --rm -it (.*) pyspybpf --all", text)[1].split()


@pytest.mark.parametrize("runtime", ["Podman", "Docker"], indirect=True)
def test_the_image_profiles_another_container_as_the_manual_says(runtime, release, tmp_path):
    make("image-root")
    shutil.copytree(BUILD / "image-root", tmp_path / "built/src/build/image-root", symlinks=True)
    runtime.build(IMAGE, ROOT / "deploy/image/Containerfile", "build", tmp_path / "built")
    flags = flags_in_the_manual()
    is_old_docker = isinstance(runtime, runtimes.Docker) and release == "bookworm"
    if is_old_docker:
        flags = [flag for flag in flags if not re.search("=(BPF|PERFMON|CHECKPOINT)", flag)]
    if is_old_docker or perf_events_need_sys_admin():
        flags.append("--cap-add=SYS_ADMIN")

    def run_image(name, *args):
        child = runtime.run(name, IMAGE, *args, flags=flags, stderr=subprocess.PIPE)
        output, errors = child.popen.communicate(timeout=TIMEOUT_S)
        assert child.wait() == 0, (output + errors).decode()
        return output.decode()

    assert json.loads(run_image("doctor", "doctor", "--json"))["ok"]
    for name in ("web", "mail"):
        script = f"def {name}():\n print(0, flush=True)\n while True: pass\n{name}()"
        runtime.run(name, PYTHON_IMAGE, "python3", "-c", script).receive()
    stacks = Stacks.parse(run_image("profiler", "--container", "web", "-d", 1, "-r", 499, "-f",
                                    "collapsed"))
    assert stacks.through("web").total() > 0.9 * stacks.total()
    assert stacks.through("mail").total() == 0
    assert {stack[0].name for stack in stacks} == {"[service web]"}
