"""The agent's pod labels: from a scripted API server, and from a real one with the shipped RBAC."""

import json
import queue
import shutil
import uuid
from urllib.parse import parse_qsl, urlsplit

import pytest

from support import manifests, receivers
from support.agent import Agent
from support.containers import Node, new_id
from support.kubernetes import PORT, ApiServer
from support.processes import wait_until
from support.receivers import Answer, Server, certificate, offline

pytestmark = pytest.mark.pythons("3.12")
ACCOUNT = "/run/secrets/kubernetes.io/serviceaccount"
NAMES = ["service_name", "namespace", "pod", "container", "workload_kind", "workload"]


class Cluster:
    """One node, whose agent pushes to a receiver that the test reads labels from."""

    def __init__(self, host, python):
        self.host, self.python, self.node, self.receiver = host, python, Node(host), Server(host)

    def set_token(self, token):
        self.node.path(f"{ACCOUNT}/next").write_text(token + "\n")
        self.node.path(f"{ACCOUNT}/next").rename(self.node.path(f"{ACCOUNT}/token"))

    def start_agent(self, port, authority, *args, **variables):
        shutil.copy(authority, self.node.path(f"{ACCOUNT}/ca.crt"))
        self.agent = Agent(
            self.host, "-v", "--rate", 99, "--interval", "300ms", "--listen", "127.0.0.1:0",
            "--pyroscope", self.receiver.url(), *args, env=offline(
                KUBERNETES_SERVICE_HOST="127.0.0.1", KUBERNETES_SERVICE_PORT=str(port),
                NODE_NAME="node-1", **variables))
        return self.agent

    def run(self, uid, **options):
        """Starts a busy container in the pod's cgroup, and returns its ID."""
        identity = new_id()
        cgroup = f"kubepods-pod{uid.replace('-', '_')}.slice:cri-containerd:{identity}"
        self.node.start(identity, self.python, "steady.py", 0, "still", cgroup=cgroup,
                        **options).resume()
        return identity

    def next_labels(self):
        """The names in each series of some whole windows that begin after now."""
        def await_windows(count):
            goal = self.agent.metrics()["windows_total"] + count
            wait_until(lambda: self.agent.metrics()["windows_total"] >= goal, "windows")

        await_windows(2)
        start = len(self.receiver.requests)
        await_windows(3)
        found = [receivers.pyroscope(it)[0] for it in self.receiver.requests[start:]]
        assert all(it["node"] == "node-1" for it in found)
        return {tuple(it.get(name) for name in NAMES) for it in found}

    def expect(self, *rows):
        seen = []
        try:
            wait_until(lambda: seen.append(self.next_labels()) or seen[-1] == set(rows), "labels")
        except TimeoutError:
            assert seen[-1] == set(rows), self.agent.stderr


@pytest.fixture
def cluster(host, python):
    return Cluster(host, python)


def pod(name, owner=None, annotations=None, node="node-1", **metadata):
    owners = [{"apiVersion": "apps/v1", "kind": owner[0], "name": owner[1], "controller": True,
               "uid": str(uuid.uuid4())}] if owner else []
    return {"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "namespace": "prod", "ownerReferences": owners,
                         "labels": {"pod-template-hash": "7d9c6b5f48"},
                         "annotations": annotations or {}, **metadata},
            "spec": {"nodeName": node, "containers": [{"name": "web", "image": "shop"}]}}


def running(identity):
    return {"status": {"containerStatuses": [{
        "name": "web", "containerID": f"containerd://{identity}", "image": "shop", "imageID": "",
        "ready": True, "restartCount": 0}]}}


def page(*items, **metadata):
    return Answer(body=json.dumps({"metadata": metadata, "items": items}).encode())


class Stream(queue.Queue):
    """A watch, whose events are cut in two."""

    def answer(self):
        return Answer(body=iter(self.get, None))

    def send(self, kind, item):
        line = json.dumps({"type": kind, "object": item}).encode() + b"\n"
        self.put(line[:20]), self.put(line[20:])


def query(request):
    return dict(parse_qsl(urlsplit(request.path).query))


@pytest.mark.slow
def test_workloads_are_named_as_the_pods_change(cluster):
    uid, stream, tls = str(uuid.uuid4()), Stream(), certificate(cluster.host.folder, "api")
    identity = cluster.run(uid)
    shop = pod("shop-7d9c6b5f48-x2k9p", ("ReplicaSet", "shop-7d9c6b5f48"), uid=uid)
    api = Server(cluster.host, page(resourceVersion="5", **{"continue": "a+b="}),
                 page(shop, resourceVersion="5"), stream.answer(), tls=tls)
    proxy = Server(cluster.host)
    cluster.set_token("first")
    agent = cluster.start_agent(api.server_port, tls[0], https_proxy=proxy.url())
    cluster.expect(("shop", "prod", "shop-7d9c6b5f48-x2k9p", identity[:12], "Deployment", "shop"))
    assert query(api.requests[1])["continue"] == "a+b=" and not proxy.requests
    assert {query(it)["fieldSelector"] for it in api.requests} == {"spec.nodeName=node-1"}

    def change(*args, kind="MODIFIED", **options):
        stream.send(kind, {**pod(*args, uid=uid, **options), **running(identity)})

    change("mail-29000000-abcde", ("Job", "mail-29000000"), {"pyspybpf/service": "post"})
    cluster.expect(("post", "prod", "mail-29000000-abcde", "web", "CronJob", "mail"))
    change("hidden", annotations={"pyspybpf/profile": "false"})
    cluster.expect()
    change("once-2-abcde", ("Job", "once-2"), kind="DELETED")
    cluster.expect(("once-2", "prod", "once-2-abcde", "web", "Job", "once-2"))
    assert agent.metrics()["kubernetes_pods"] == 0
    assert "cannot read pods" not in agent.stop()


def test_otlp_resources_have_what_a_collector_finds_a_pod_by(cluster):
    uid, tls = str(uuid.uuid4()), certificate(cluster.host.folder, "api")
    identity, collector = cluster.run(uid), Server(cluster.host)
    shop = {**pod("shop-0", uid=uid), **running(identity)}
    api = Server(cluster.host, page(shop, resourceVersion="5"), Stream().answer(), tls=tls)
    cluster.set_token("first")
    cluster.start_agent(api.server_port, tls[0], "--otlp", collector.url(), "--label", "team=a")
    sample = wait_until(lambda: [it for request in collector.requests[-1:]
                                 for it in receivers.otlp_samples(request)
                                 if "k8s.pod.uid" in it.resource], "the pod's names")[0]
    assert sample.resource.items() >= {
        "k8s.pod.uid": uid, "k8s.pod.name": "shop-0", "k8s.namespace.name": "prod",
        "k8s.container.name": "web", "container.name": "web", "container.id": identity,
        "k8s.node.name": "node-1", "host.name": "node-1", "team": "a"}.items()
    assert sample.attributes["team"] == "a"
    assert "pod_uid" not in receivers.pyroscope(cluster.receiver.wait_for(1)[0])[0]


def test_each_namespace_is_an_environment_in_sentry(cluster):
    tls, sentry = certificate(cluster.host.folder, "api"), Server(cluster.host)
    pods = [pod("shop-0", uid=str(uuid.uuid4()), namespace=it) for it in ["prod", "staging"]]
    for it in pods:
        cluster.run(it["metadata"]["uid"])
    api = Server(cluster.host, page(*pods, resourceVersion="5"), Stream().answer(), tls=tls)
    cluster.set_token("first")
    cluster.start_agent(api.server_port, tls[0], "--sentry-dsn", sentry.url("key@", "/42"))

    def profilers():
        chunks = [json.loads(receivers.sentry_chunk(it)) for it in list(sentry.requests)]
        return {it["profiler_id"]: (it["release"], it["environment"], len(
            it["profile"]["thread_metadata"])) for it in chunks if "environment" in it}

    wait_until(lambda: len(profilers()) >= 2, "chunks of both")
    assert sorted(profilers().values()) == [("shop", "prod", 1), ("shop", "staging", 1)]


def test_a_processs_own_variable_outranks_its_workload(cluster):
    uid, tls = str(uuid.uuid4()), certificate(cluster.host.folder, "api")
    identity = cluster.run(uid, env=["OTEL_SERVICE_NAME=till"])
    shop = pod("shop-7d9c6b5f48-x2k9p", ("ReplicaSet", "shop-7d9c6b5f48"), uid=uid)
    api = Server(cluster.host, page(shop, resourceVersion="5"), Stream().answer(), tls=tls)
    cluster.set_token("first")
    cluster.start_agent(api.server_port, tls[0], PYSPYBPF_SERVICE_ENV="OTEL_SERVICE_NAME")
    cluster.expect(("till", "prod", "shop-7d9c6b5f48-x2k9p", identity[:12], "Deployment", "shop"))


def test_the_watch_resumes_expires_and_takes_a_new_token(cluster):
    tls, first, second = certificate(cluster.host.folder, "api"), Stream(), Stream()
    a, b = (pod(name, uid=name) for name in "ab")
    api = Server(cluster.host, page(a, b, resourceVersion="5"), first.answer(), second.answer(),
                 page(a, resourceVersion="20"), Answer(410), page(b, resourceVersion="30"),
                 default=Stream().answer(), tls=tls)
    cluster.set_token("old-secret")
    agent = cluster.start_agent(api.server_port, tls[0])
    api.wait_for(2)
    assert agent.metrics()["kubernetes_pods"] == 2
    cluster.set_token("new-secret")
    first.send("BOOKMARK", {"metadata": {"resourceVersion": "9"}}), first.put(None)
    second.send("ERROR", {"kind": "Status", "code": 410, "reason": "Expired"}), second.put(None)
    assert [("watch" in query(it), query(it).get("resourceVersion")) for it in api.wait_for(7)] == [
        (False, "0"), (True, "5"), (True, "9"), (False, None), (True, "20"), (False, None),
        (True, "30")]
    assert [it.headers["Authorization"] for it in api.requests] == [
        *["Bearer old-secret"] * 2, *["Bearer new-secret"] * 5]
    metrics = agent.metrics()
    assert [metrics[f"kubernetes_{it}"] for it in ["pods", "up", "failures_total"]] == [1, 1, 0]
    assert "-secret" not in agent.stop()


def test_without_the_api_the_log_folders_name_a_pod(cluster):
    uid, tls = str(uuid.uuid4()), certificate(cluster.host.folder, "api")
    cluster.node.path(f"/var/log/pods/prod_db-0_{uid}").mkdir()
    identity = cluster.run(uid)
    api = Server(cluster.host, default=Answer(403), tls=tls)
    agent = cluster.start_agent(api.server_port, tls[0])
    agent.wait_for_log("serviceaccount/token: No such file")
    cluster.expect(("db", "prod", "db-0", identity[:12], None, None))
    cluster.set_token("late")
    agent.wait_for_log("needs a ClusterRole")
    assert agent.metrics()["kubernetes_up"] == 0
    agent.stop()


def namespace(name, level):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {
        "name": name, "labels": {"pod-security.kubernetes.io/enforce": level}}}


def install(api, objects, where):
    """With no controller to make the DaemonSet's pod, the server is asked if it would admit it."""
    for item in objects:
        api.create(item, where)
    template = manifests.find(objects, "DaemonSet")["spec"]["template"]
    agent = {"apiVersion": "v1", "kind": "Pod", "spec": template["spec"],
             "metadata": {**template["metadata"], "name": "agent"}}
    api.create(agent, where, dry_run=True)
    return template["spec"]["serviceAccountName"]


def may_run_on_openshift(api, where, account):
    """The question that OpenShift's admission asks of the authorizer."""
    return api.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": {
        "user": f"system:serviceaccount:{where}:{account}", "resourceAttributes": {
            "namespace": where, "verb": "use", "group": "security.openshift.io",
            "resource": "securitycontextconstraints", "name": "privileged"}}})["status"]["allowed"]


@pytest.mark.slow
def test_a_real_api_server_takes_the_manifests_and_their_rbac_is_enough(cluster, tmp_path):
    api = ApiServer(cluster.host)
    accounts = {"pyspybpf": install(api, manifests.kustomize(), "pyspybpf")}
    for name, flags in [("plain", ()), ("full", manifests.EVERYTHING)]:
        api.create(namespace(name, "privileged"))
        accounts[name] = install(api, manifests.helm(*flags, release=name, namespace=name), name)
    (tmp_path / "overlay").mkdir()
    more = manifests.find(
        manifests.kustomize("sys-admin", "sys-resource", folder=tmp_path / "overlay"), "DaemonSet")
    api.create({**more, "metadata": {**more["metadata"], "name": "more"}}, dry_run=True)
    tokens = {where: api.token_of(where, account) for where, account in accounts.items()}
    for token in tokens.values():
        assert [api.request("GET", f"/api/v1/{it}", token=token)[0].status
                for it in ["pods", "secrets", "nodes"]] == [200, 403, 403]

    for where, account in accounts.items():
        assert may_run_on_openshift(api, where, account) == (where == "full")
    (tmp_path / "openshift").mkdir()
    for item in manifests.kustomize("openshift", folder=tmp_path / "openshift"):
        if item["kind"] in ("Role", "RoleBinding"):
            api.create(item)
    assert may_run_on_openshift(api, "pyspybpf", accounts["pyspybpf"])

    api.create(namespace("prod", "baseline"))
    api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}},
               "prod")
    api.create(pod("elsewhere", node="node-2"))
    cluster.set_token(tokens["pyspybpf"])
    agent = cluster.start_agent(PORT, api.certificate)
    shop = api.create(pod("shop-7d9c6b5f48-x2k9p", ("ReplicaSet", "shop-7d9c6b5f48")))["metadata"]
    path = f"/api/v1/namespaces/prod/pods/{shop['name']}"
    api.call("PATCH", f"{path}/status", running(cluster.run(shop["uid"])))
    names = ("shop", "prod", shop["name"], "web", "Deployment", "shop")
    cluster.expect(names)
    metrics = agent.metrics()
    assert [metrics[f"kubernetes_{it}"] for it in ["pods", "lists_total", "failures_total"]] \
        == [1, 1, 0]

    # The token in use stops being valid, and the server goes away.
    api.call("DELETE", "/api/v1/namespaces/pyspybpf/serviceaccounts/pyspybpf")
    api.stop()
    agent.wait_for_log("Connection refused")
    cluster.expect(names)
    api.start()
    agent.wait_for_log("token is not accepted")
    cluster.set_token(tokens["plain"])
    agent.wait_for_log("answers again")
    api.call("PATCH", path, {"metadata": {"annotations": {"pyspybpf/profile": "false"}}})
    cluster.expect()
    log = agent.stop()
    assert not any(token in log for token in tokens.values())
