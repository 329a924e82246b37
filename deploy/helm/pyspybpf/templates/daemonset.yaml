{{- $name := include "pyspybpf.name" . }}
{{- $appArmorField := semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- /* Variables are read once, so a change to them must replace the pods. */}}
{{- $settings := list .Values.env .Values.secretEnv .Values.history | toJson | sha256sum }}
{{- $annotations := dict "checksum/settings" $settings }}
{{- if .Values.listen.insecure }}
{{- $_ := set $annotations "prometheus.io/scrape" "true" }}
{{- $_ := set $annotations "prometheus.io/port" (toString .Values.listen.port) }}
{{- end }}
{{- if and .Values.appArmorProfile (not $appArmorField) }}
{{- $profile := .Values.appArmorProfile }}
{{- $spellings := dict "Unconfined" "unconfined" "RuntimeDefault" "runtime/default" "Localhost" (print "localhost/" $profile.localhostProfile) }}
{{- $_ := set $annotations "container.apparmor.security.beta.kubernetes.io/agent" (get $spellings $profile.type) }}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "pyspybpf.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "pyspybpf.selector" . | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # No surge: the history's lock admits one agent on a node.
      maxSurge: 0
      maxUnavailable: {{ .Values.maxUnavailable }}
  template:
    metadata:
      labels: {{- merge (include "pyspybpf.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge $annotations .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "pyspybpf.serviceAccount" . }}
      {{- if not (or .Values.rbac.create .Values.serviceAccount.existing) }}
      automountServiceAccountToken: false
      {{- end }}
      {{- if or .Values.priorityClass.existing .Values.priorityClass.create }}
      priorityClassName: {{ .Values.priorityClass.existing | default (include "pyspybpf.clusterName" .) }}
      {{- end }}
      hostPID: true
      # A Service named pyspybpf would otherwise set variables that start with PYSPYBPF_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      {{- range $key := list "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      containers:
        - name: agent
          image: {{ include "pyspybpf.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{ prepend .Values.args "agent" | toStrings | toJson }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          envFrom:
            - configMapRef:
                name: {{ $name }}
            {{- if .Values.secretEnv }}
            - secretRef:
                name: {{ $name }}-backends
            {{- end }}
            {{- with .Values.existingEnvSecret }}
            - secretRef:
                name: {{ . | quote }}
            {{- end }}
          ports:
            - name: http
              containerPort: {{ int .Values.listen.port }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 4
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            # Kubernetes passes added capabilities to root only.
            runAsUser: 0
            runAsGroup: 0
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - BPF
                - PERFMON
                - SYS_PTRACE
                - DAC_READ_SEARCH
                - CHECKPOINT_RESTORE
                {{- if .Values.capabilities.sysAdmin }}
                - SYS_ADMIN
                {{- end }}
                {{- if .Values.capabilities.sysResource }}
                - SYS_RESOURCE
                {{- end }}
            {{- range $key := list "seccompProfile" "seLinuxOptions" (ternary "appArmorProfile" "" $appArmorField) }}
            {{- with get $.Values $key }}
            {{ $key }}: {{- toYaml . | nindent 14 }}
            {{- end }}
            {{- end }}
          volumeMounts:
            {{- if .Values.history.enabled }}
            - {name: history, mountPath: /var/lib/pyspybpf}
            {{- end }}
            {{- if not .Values.listen.insecure }}
            - {name: token, mountPath: /etc/pyspybpf/listen, readOnly: true}
            {{- end }}
            {{- if .Values.caConfigMap }}
            - {name: ca, mountPath: /etc/pyspybpf/ca, readOnly: true}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
      volumes:
        {{- if .Values.history.enabled }}
        - name: history
          hostPath: {path: {{ .Values.history.hostPath | quote }}, type: DirectoryOrCreate}
        {{- end }}
        {{- if not .Values.listen.insecure }}
        - name: token
          secret: {secretName: {{ include "pyspybpf.tokenSecret" . | quote }}, defaultMode: 256}
        {{- end }}
        {{- with .Values.caConfigMap }}
        - name: ca
          configMap: {name: {{ . | quote }}}
        {{- end }}
        # For commands run by `kubectl exec`.
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
