{{- if not .Values.serviceAccount.existing }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "pyspybpf.serviceAccount" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "pyspybpf.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "pyspybpf.clusterName" . }}
  labels: {{- include "pyspybpf.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "pyspybpf.clusterName" . }}
  labels: {{- include "pyspybpf.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "pyspybpf.clusterName" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "pyspybpf.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
