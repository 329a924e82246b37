"""The kustomize base and the Helm chart, as the real tools render them."""

import base64
import copy

import pytest

from support import profiler
from support.manifests import (CHART, EVERYTHING, HELM, IMAGE, find, helm, kustomize, pod_of,
                               run_tool)

LEAST = ["BPF", "PERFMON", "SYS_PTRACE", "DAC_READ_SEARCH", "CHECKPOINT_RESTORE"]
APPARMOR = "container.apparmor.security.beta.kubernetes.io/agent"


@pytest.fixture(scope="module")
def base():
    return kustomize()


@pytest.fixture(scope="module")
def chart():
    return helm()


def container_of(objects):
    (container,) = pod_of(objects)["containers"]
    return container


def template_metadata(objects):
    return find(objects, "DaemonSet")["spec"]["template"]["metadata"]


def kinds(objects):
    return {item["kind"] for item in objects}


def test_the_base_grants_no_more_than_the_agent_needs(base):
    context = container_of(base)["securityContext"]
    assert context["capabilities"] == {"drop": ["ALL"], "add": LEAST}
    assert context["readOnlyRootFilesystem"]
    assert not context["privileged"] and not context["allowPrivilegeEscalation"]
    assert [key for key in pod_of(base) if key.startswith("host")] == ["hostPID"]
    assert [volume["hostPath"]["path"] for volume in pod_of(base)["volumes"]
            if "hostPath" in volume] == ["/var/lib/pyspybpf"]
    assert find(base, "ClusterRole")["rules"] == [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch"]}]


def test_the_chart_and_the_base_describe_the_same_agent(base, chart):
    def comparable(objects):
        found = {item["kind"]: copy.deepcopy(item) for item in objects
                 if item["kind"] not in ("Namespace", "Secret", "ConfigMap")}
        for item in found.values():
            del item["metadata"]["labels"]
        spec = found["DaemonSet"]["spec"]
        container = spec["template"]["spec"]["containers"][0]
        del spec["selector"], spec["template"]["metadata"], container["image"], container["envFrom"]
        return found

    assert comparable(chart) == comparable(base)
    assert find(base, "ConfigMap")["data"].items() <= find(chart, "ConfigMap")["data"].items()


def test_an_overlay_sets_the_image_variables_and_components(tmp_path):
    objects = kustomize(
        "sys-admin", "sys-resource", "pod-monitor", folder=tmp_path,
        images=[{"name": "pyspybpf", "newName": "mine", "newTag": "7"}],
        configMapGenerator=[{"name": "pyspybpf", "namespace": "pyspybpf", "behavior": "merge",
                             "literals": ["PYSPYBPF_RATE=29"]}])
    container, settings = container_of(objects), find(objects, "ConfigMap")
    assert container["image"] == "mine:7"
    assert container["securityContext"]["capabilities"]["add"][5:] == ["SYS_ADMIN", "SYS_RESOURCE"]
    assert container["envFrom"][0]["configMapRef"]["name"] == settings["metadata"]["name"]
    assert {"PYSPYBPF_RATE", "PYSPYBPF_LISTEN"} <= set(settings["data"])
    assert_monitor_fits(objects)


def test_openshift_gets_its_grant_and_other_clusters_none(chart, tmp_path):
    def grant(objects):
        return (find(objects, "Role")["rules"], find(objects, "RoleBinding")["subjects"],
                find(objects, "RoleBinding")["roleRef"]["name"],
                find(objects, "Role")["metadata"]["name"])

    on_openshift = "--api-versions", "security.openshift.io/v1"
    assert grant(helm(*on_openshift)) == grant(helm("--set", "rbac.openshift=true")) == grant(
        kustomize("openshift", folder=tmp_path)) == (
        [{"apiGroups": ["security.openshift.io"], "resources": ["securitycontextconstraints"],
          "resourceNames": ["privileged"], "verbs": ["use"]}],
        [{"kind": "ServiceAccount", "name": "pyspybpf", "namespace": "pyspybpf"}],
        "pyspybpf-openshift", "pyspybpf-openshift")
    for objects in [chart, helm(*on_openshift, "--set", "rbac.openshift=false"),
                    helm(*on_openshift, "--set", "rbac.create=false")]:
        assert not kinds(objects) & {"Role", "RoleBinding"}


def assert_monitor_fits(objects):
    monitor = find(objects, "PodMonitor")["spec"]
    (endpoint,) = monitor["podMetricsEndpoints"]
    (token,) = [volume["secret"] for volume in pod_of(objects)["volumes"] if "secret" in volume]
    assert (monitor["selector"]["matchLabels"].items() <=
            template_metadata(objects)["labels"].items())
    assert endpoint["port"] == container_of(objects)["ports"][0]["name"]
    assert endpoint["authorization"]["credentials"] == {"name": token["secretName"], "key": "token"}


def test_the_chart_with_everything():
    flags = (*EVERYTHING, "--set", "podMonitor.enabled=true")
    objects = helm(*flags, release="blue", namespace="tools")
    assert run_tool(HELM, "lint", "--strict", CHART, *IMAGE, *flags).returncode == 0
    assert_monitor_fits(objects)
    assert container_of(objects)["securityContext"]["capabilities"]["add"] == [
        *LEAST, "SYS_ADMIN", "SYS_RESOURCE"]
    assert find(objects, "ClusterRole")["metadata"]["name"] == "tools-blue-pyspybpf"
    assert pod_of(objects)["priorityClassName"] == "tools-blue-pyspybpf"

    settings = find(objects, "ConfigMap")["data"]
    secrets = find(objects, "Secret", "blue-pyspybpf-backends")["data"]
    assert settings["PYSPYBPF_LABEL"] == "env=prod\nzone=a" and settings["PYSPYBPF_RATE"] == "29"
    assert base64.b64decode(secrets["PYSPYBPF_OTLP_HEADER"]) == b"A: 1\nB: 2"
    assert not set(secrets) & set(settings)
    usage = profiler.run("agent", "--help").stdout
    for name in settings:
        assert f"--{name.removeprefix('PYSPYBPF_').lower().replace('_', '-')} " in usage


def test_the_chart_with_nothing_optional():
    objects = helm("--kube-version", "1.29.0", "--set",
                   "history.enabled=false,listen.insecure=true,listen.port=9000,rbac.create=false,"
                   "priorityClass.create=false")
    assert kinds(objects) == {"ServiceAccount", "ConfigMap", "DaemonSet"}
    assert find(objects, "ConfigMap")["data"] == {
        "PYSPYBPF_LISTEN": ":9000", "PYSPYBPF_LISTEN_INSECURE": "true"}
    assert [volume["name"] for volume in pod_of(objects)["volumes"]] == ["tmp"]
    assert pod_of(objects)["automountServiceAccountToken"] is False
    annotations = template_metadata(objects)["annotations"]
    assert annotations["prometheus.io/port"] == "9000"
    assert annotations[APPARMOR] == "unconfined"
    assert "appArmorProfile" not in container_of(objects)["securityContext"]


def test_a_changed_secret_replaces_the_pods_and_each_release_has_its_own_token(chart):
    changed = helm("--set", "secretEnv.PYSPYBPF_SENTRY_DSN=x")
    assert template_metadata(changed)["annotations"] != template_metadata(chart)["annotations"]
    tokens = {find(objects, "Secret", "pyspybpf-token")["data"]["token"]
              for objects in (chart, changed)}
    assert len(tokens) == 2


@pytest.mark.parametrize("setting, message", [
    ("image.repository=", "set image.repository"),
    ("histroy.enabled=false", "histroy"),
    ("listen.port=80", "port"),
    ("listen.insecure=true,listen.token=t", "serves without a token"),
    ("env.PYSPYBPF_LISTEN=:1", "the chart sets PYSPYBPF_LISTEN itself"),
])
def test_the_chart_refuses_wrong_values(setting, message):
    result = run_tool(HELM, "template", CHART, *IMAGE, "--set", setting)
    assert result.returncode != 0 and message in result.stderr
