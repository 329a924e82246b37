"""A real kube-apiserver with etcd, on a lab's own loopback. There is no kubelet or controller."""

import http.client
import json
import secrets
import signal
import ssl
import subprocess

from support.agent import network_of
from support.needs import missing
from support.paths import PYTHONS
from support.processes import TIMEOUT_S, wait_until
from support.receivers import certificate, offline

PROGRAMS = PYTHONS.parent / "kubernetes" / "bin"
PORT = 6443


class ApiServer:
    def __init__(self, lab):
        if not (PROGRAMS / "kube-apiserver").exists():
            missing("kube-apiserver is not installed: run `make kube-apiserver`")
        self.lab, self.token = lab, secrets.token_hex()
        self.certificate, self.key = certificate(lab.folder, "apiserver")
        (lab.folder / "users.csv").write_text(f"{self.token},admin,1,system:masters\n")
        self._spawn("etcd", f"--data-dir={lab.folder}/etcd",
                    "--listen-client-urls=http://127.0.0.1:2379",
                    "--advertise-client-urls=http://127.0.0.1:2379",
                    "--listen-peer-urls=http://127.0.0.1:2380")
        self.start()

    def _spawn(self, name, *args):
        with open(self.lab.folder / f"{name}.log", "ab") as log:
            return self.lab.spawn(PROGRAMS / name, *args, env=offline(), stdout=log,
                                  stderr=subprocess.STDOUT)

    def start(self):
        self.child = self._spawn(
            "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1",
            f"--secure-port={PORT}", "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
            f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={self.key}",
            f"--token-auth-file={self.lab.folder}/users.csv", "--authorization-mode=RBAC",
            f"--service-account-key-file={self.certificate}",
            f"--service-account-signing-key-file={self.key}",
            "--service-account-issuer=https://127.0.0.1")
        wait_until(self._is_ready, "the API server")

    def _is_ready(self):
        assert self.child.popen.poll() is None, (self.lab.folder / "kube-apiserver.log").read_text()
        try:
            return self.request("GET", "/readyz")[0].status == 200
        except OSError:
            return False

    def stop(self):
        self.child.signal(signal.SIGKILL)
        self.child.wait()

    def request(self, method, path, body=None, token=None):
        connection = http.client.HTTPSConnection(
            "127.0.0.1", PORT, timeout=TIMEOUT_S,
            context=ssl.create_default_context(cafile=self.certificate))
        with network_of(self.lab.namespace):
            connection.connect()
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection.request(method, path, body and json.dumps(body), {
            "Authorization": f"Bearer {token or self.token}", "Content-Type": kind})
        response = connection.getresponse()
        data = response.read()
        connection.close()
        return response, data

    def call(self, method, path, body=None):
        """Fails on a warning too, such as that a field is deprecated."""
        response, data = self.request(method, path, body)
        assert response.status < 300 and not response.headers["Warning"], (response.headers, data)
        return json.loads(data)

    def create(self, item, namespace=None, dry_run=False):
        version = item["apiVersion"]
        group = f"/apis/{version}" if "/" in version else f"/api/{version}"
        resource, = [it for it in self.call("GET", group)["resources"]
                     if it["kind"] == item["kind"] and "/" not in it["name"]]
        if resource["namespaced"]:
            group += f"/namespaces/{item['metadata'].get('namespace', namespace)}"
        return self.call("POST", f"{group}/{resource['name']}?fieldValidation=Strict"
                         + "&dryRun=All" * dry_run, item)

    def token_of(self, namespace, account):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return self.call("POST", path, {"spec": {"expirationSeconds": 3600}})["status"]["token"]
