apiVersion: v1
kind: ServiceAccount
metadata:
  name: pyspybpf
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pyspybpf
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pyspybpf
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: pyspybpf
subjects:
  - kind: ServiceAccount
    name: pyspybpf
