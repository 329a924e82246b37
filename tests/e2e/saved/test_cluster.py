"""Helm's own installation of the chart, and Prometheus's own scrape, against a real API server."""

import http.client
import json
import subprocess

import pytest

from support.agent import Agent, network_of
from support.containers import Node
from support.kubernetes import PORT, ApiServer
from support.manifests import BASE, CHART, EVERYTHING, HELM, IMAGE, find, kustomize
from support.needs import missing
from support.paths import PYTHONS
from support.processes import TIMEOUT_S, wait_until
from support.receivers import offline

PROMETHEUS = PYTHONS.parent / "prometheus" / "bin" / "prometheus"

pytestmark = pytest.mark.slow


@pytest.fixture
def api(host):
    if not (HELM.exists() and PROMETHEUS.exists()):
        missing("helm or prometheus is not installed: run `make pythons`")
    return ApiServer(host)


def test_an_upgrade_keeps_the_token(host, api):
    def install(*flags):
        child = host.spawn(
            HELM, "upgrade", "--install", "pyspybpf", CHART, "-n", "tools", "--create-namespace",
            f"--kube-apiserver=https://127.0.0.1:{PORT}", f"--kube-token={api.token}",
            f"--kube-ca-file={api.certificate}", *IMAGE, *flags, stderr=subprocess.PIPE,
            env={**offline(), "HOME": host.folder, "KUBECONFIG": host.folder / "none"})
        notes, errors = child.popen.communicate(timeout=TIMEOUT_S)
        assert child.popen.returncode == 0 and b"port-forward" in notes, errors
        return api.call("GET", "/api/v1/namespaces/tools/secrets/pyspybpf-token")["data"]["token"]

    token = install()
    assert install(*EVERYTHING) == token
    assert install("--set", "listen.token=another") != token


def query(host, expression):
    connection = http.client.HTTPConnection("127.0.0.1", 9090, timeout=TIMEOUT_S)
    try:
        with network_of(host.namespace):
            connection.request("GET", f"/api/v1/query?query={expression}")
        response = connection.getresponse()
        return response.status == 200 and json.load(response)["data"]["result"]
    except ConnectionError:
        return None
    finally:
        connection.close()


def test_prometheus_finds_and_scrapes_the_agent(host, api):
    objects = kustomize()
    for item in objects:
        api.create(item)
    # What a controller and a kubelet would do.
    template = find(objects, "DaemonSet")["spec"]["template"]
    api.create({"apiVersion": "v1", "kind": "Pod",
                "metadata": {**template["metadata"], "name": "agent"},
                "spec": {**template["spec"], "nodeName": "node-1"}}, "pyspybpf")
    api.call("PATCH", "/api/v1/namespaces/pyspybpf/pods/agent/status",
             {"status": {"podIP": "127.0.0.1", "podIPs": [{"ip": "127.0.0.1"}]}})
    node = Node(host)
    account = "/run/secrets/kubernetes.io/serviceaccount"
    node.path(f"{account}/token").write_text(api.token)
    node.path(f"{account}/ca.crt").write_text(api.certificate.read_text())
    node.path("/run/token").write_text("a-token-for-the-test")
    Agent(host, "--listen-token-file", "/run/token",
          "--listen", find(objects, "ConfigMap")["data"]["PYSPYBPF_LISTEN"])

    job = (BASE.parent / "prometheus.yaml").read_text()
    (host.folder / "prometheus.yaml").write_text(
        job.replace("/etc/prometheus/pyspybpf/token", "/run/token")
        + "global: {scrape_interval: 2s}\n")
    host.spawn(PROMETHEUS, "--config.file=prometheus.yaml", "--web.listen-address=127.0.0.1:9090",
               cwd=host.folder, env={**offline(), "KUBERNETES_SERVICE_HOST": "127.0.0.1",
                                     "KUBERNETES_SERVICE_PORT": str(PORT)})
    (series,) = wait_until(lambda: query(host, "pyspybpf_samples_total"), "a scrape")
    assert series["metric"]["node"] == "node-1"
