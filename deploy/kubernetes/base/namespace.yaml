apiVersion: v1
kind: Namespace
metadata:
  name: pyspybpf
  labels:
    # The lower levels of Pod Security refuse hostPID, hostPath and these capabilities.
    pod-security.kubernetes.io/enforce: privileged
