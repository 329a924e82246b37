"""Real runc containers in a lab's namespaces, with an overlay of this machine as their root."""

import json
import secrets
import shutil
from pathlib import Path

from support.needs import need_program
from support.paths import WORKLOADS
from support.processes import arguments

FIRST_MAPPED_ID = 100000


def new_id():
    return secrets.token_hex(32)


class Node:
    """A host for containers. Its /run and /var/log are its own, and empty at first."""

    def __init__(self, host):
        self.host = host
        self.runc = need_program("runc")
        for folder in ("/run", "/var/log"):
            self.call("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder)

    def call(self, *argv):
        assert self.host.spawn(*argv).wait() == 0, argv

    def path(self, path):
        """Where the test reaches a file of the node. Its folder is made."""
        reached = Path(f"/proc/{self.host.namespace.init_pid}/root{path}")
        reached.parent.mkdir(parents=True, exist_ok=True)
        return reached

    def _make_root(self, bundle, files):
        """The workloads and `files` are in /app, which exists only in the container."""
        app = self.path(f"{bundle}/upper/app")
        shutil.copytree(WORKLOADS, app)
        for name, source in files.items():
            shutil.copy(source, app / name)
        for folder in ("work", "root"):
            self.path(f"{bundle}/{folder}").mkdir()
        self.call("mount", "-t", "overlay", "overlay", f"{bundle}/root", "-o",
                  f"lowerdir=/,upperdir={bundle}/upper,workdir={bundle}/work")

    def run(self, name, *argv, cgroup=None, files=None, env=(), capabilities=(), rootless=False,
            **options):
        """Starts a container. Its cgroup lies below the test's own."""
        bundle = f"/run/bundles/{name}"
        self._make_root(bundle, files or {})
        namespaces = ["pid", "mount", "ipc", "uts", "cgroup"]
        linux = {"cgroupsPath": cgroup or f"pyspybpf-test-{new_id()[:8]}"}
        mounts = [{"destination": "/proc", "type": "proc", "source": "proc"},
                  {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}]
        if rootless:
            namespaces.append("user")
            mapping = [{"containerID": 0, "hostID": FIRST_MAPPED_ID, "size": 65536}]
            linux.update(uidMappings=mapping, gidMappings=mapping)
        else:
            mounts.append({"destination": "/sys", "type": "sysfs", "source": "sysfs",
                           "options": ["ro"]})
        self.path(f"{bundle}/config.json").write_text(json.dumps({
            "ociVersion": "1.0.2",
            "root": {"path": "root"},
            "mounts": mounts,
            "process": {
                "args": arguments(argv),
                "cwd": "/app",
                "env": ["PATH=/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE=1", *env],
                "user": {"uid": 0, "gid": 0},
                "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
            },
            "linux": {**linux, "namespaces": [{"type": kind} for kind in namespaces]},
        }))
        # Cgroups would outlive the lab's namespaces.
        self.host.callback(self.call, self.runc, "delete", "--force", name)
        return self.host.spawn(self.runc, "run", "--bundle", bundle, name, **options)

    def start(self, name, python, script, *args, **options):
        """Starts a workload in a container, and waits for its first `pause()`."""
        child = self.run(name, python, script, *args, **options)
        child.receive()
        return child
