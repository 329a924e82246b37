# For Linux 5.10, which counts BPF maps against the limit on locked memory.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: DaemonSet, name: pyspybpf}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/securityContext/capabilities/add/-
        value: SYS_RESOURCE
