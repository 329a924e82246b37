{{/* Names, labels and variables that the templates share. */}}

{{- define "pyspybpf.name" -}}
{{- $name := contains "pyspybpf" .Release.Name | ternary .Release.Name (printf "%s-pyspybpf" .Release.Name) -}}
{{- $name | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside namespaces, which releases of one name in two namespaces must not share. */}}
{{- define "pyspybpf.clusterName" -}}
{{- $name := include "pyspybpf.name" . -}}
{{- eq $name .Release.Namespace | ternary $name (printf "%s-%s" .Release.Namespace $name) -}}
{{- end }}

{{- define "pyspybpf.selector" -}}
app.kubernetes.io/name: pyspybpf
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "pyspybpf.labels" -}}
{{ include "pyspybpf.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "pyspybpf.serviceAccount" -}}
{{- .Values.serviceAccount.existing | default (include "pyspybpf.name" .) -}}
{{- end }}

{{- define "pyspybpf.tokenSecret" -}}
{{- .Values.listen.existingSecret | default (printf "%s-token" (include "pyspybpf.name" .)) -}}
{{- end }}

{{- define "pyspybpf.image" -}}
{{- $image := .Values.image -}}
{{- required "set image.repository to where you pushed the image that deploy/image/Containerfile builds" $image.repository -}}
{{- if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end -}}
{{- end }}

{{/* A map of variables as the data of a ConfigMap or Secret. The agent takes a list one item a line. */}}
{{- define "pyspybpf.variables" -}}
{{- $texts := dict -}}
{{- range $name, $value := . -}}
{{- if kindIs "slice" $value -}}
{{- $_ := set $texts $name (join "\n" $value) -}}
{{- else -}}
{{- /* toString would spell a large number with an exponent. */ -}}
{{- $_ := set $texts $name (kindIs "string" $value | ternary $value (toJson $value)) -}}
{{- end -}}
{{- end -}}
{{- toYaml $texts -}}
{{- end }}
