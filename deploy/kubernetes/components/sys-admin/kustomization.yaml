# For Debian's and Ubuntu's kernels, where kernel.perf_event_paranoid is 3 or more.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: DaemonSet, name: pyspybpf}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/securityContext/capabilities/add/-
        value: SYS_ADMIN
