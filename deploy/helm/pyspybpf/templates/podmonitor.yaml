{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "pyspybpf.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "pyspybpf.labels" . | fromYaml) .Values.podMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "pyspybpf.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      {{- with .Values.podMonitor.interval }}
      interval: {{ . | quote }}
      {{- end }}
      {{- if not .Values.listen.insecure }}
      authorization:
        credentials: {name: {{ include "pyspybpf.tokenSecret" . | quote }}, key: token}
      {{- end }}
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
{{- end }}
