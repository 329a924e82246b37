{{- if and .Values.listen.insecure (or .Values.listen.token .Values.listen.existingSecret) }}
{{- fail "listen.insecure serves without a token: unset it, or listen.token and listen.existingSecret" }}
{{- end }}
{{- if not (or .Values.listen.insecure .Values.listen.existingSecret) }}
{{- $name := include "pyspybpf.tokenSecret" . }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace $name | dig "data" "token" "" | b64dec }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "pyspybpf.labels" . | nindent 4 }}
data:
  token: {{ coalesce .Values.listen.token $kept (randAlphaNum 40) | b64enc | quote }}
{{- end }}
{{- if .Values.secretEnv }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "pyspybpf.name" . }}-backends
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "pyspybpf.labels" . | nindent 4 }}
data:
  {{- range $name, $text := include "pyspybpf.variables" .Values.secretEnv | fromYaml }}
  {{ $name | quote }}: {{ b64enc $text | quote }}
  {{- end }}
{{- end }}
