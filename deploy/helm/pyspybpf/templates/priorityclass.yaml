{{- if and .Values.priorityClass.create (not .Values.priorityClass.existing) -}}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "pyspybpf.clusterName" . }}
  labels: {{- include "pyspybpf.labels" . | nindent 4 }}
description: The profiler outlasts ordinary pods on a node under pressure, but never displaces one.
value: {{ int .Values.priorityClass.value }}
preemptionPolicy: Never
{{- end }}
