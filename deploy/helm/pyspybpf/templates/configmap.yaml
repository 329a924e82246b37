{{- $own := dict "PYSPYBPF_LISTEN" (printf ":%d" (int .Values.listen.port)) }}
{{- if .Values.listen.insecure }}
{{- $_ := set $own "PYSPYBPF_LISTEN_INSECURE" "true" }}
{{- else }}
{{- $_ := set $own "PYSPYBPF_LISTEN_TOKEN_FILE" "/etc/pyspybpf/listen/token" }}
{{- end }}
{{- if .Values.history.enabled }}
{{- $_ := set $own "PYSPYBPF_DATA_DIR" "/var/lib/pyspybpf" }}
{{- $_ := set $own "PYSPYBPF_RETAIN" .Values.history.retain }}
{{- $_ := set $own "PYSPYBPF_RETAIN_SIZE" .Values.history.retainSize }}
{{- end }}
{{- if .Values.caConfigMap }}
{{- $_ := set $own "PYSPYBPF_CA_FILE" "/etc/pyspybpf/ca/ca.crt" }}
{{- end }}
{{- range $name, $_ := $own }}
{{- if or (hasKey $.Values.env $name) (hasKey $.Values.secretEnv $name) }}
{{- fail (printf "the chart sets %s itself: use the values under listen, history or caConfigMap" $name) }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pyspybpf.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "pyspybpf.labels" . | nindent 4 }}
data: {{- include "pyspybpf.variables" (merge $own .Values.env) | nindent 2 }}
