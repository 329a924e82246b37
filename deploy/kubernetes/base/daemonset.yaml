apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pyspybpf
spec:
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # No surge: the history's lock admits one agent on a node.
      maxSurge: 0
      maxUnavailable: 10%
  template:
    spec:
      serviceAccountName: pyspybpf
      priorityClassName: pyspybpf
      hostPID: true
      # A Service named pyspybpf would otherwise set variables that start with PYSPYBPF_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: pyspybpf
          imagePullPolicy: IfNotPresent
          args: [agent]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          envFrom:
            - configMapRef:
                name: pyspybpf
            # Variables that hold secrets, such as PYSPYBPF_SENTRY_DSN.
            - secretRef:
                name: pyspybpf-backends
                optional: true
          ports:
            - name: http
              containerPort: 9470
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
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {cpu: 500m, memory: 512Mi}
          securityContext:
            # Kubernetes passes added capabilities to root only.
            runAsUser: 0
            runAsGroup: 0
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE]
            # The runtimes' default policies can refuse bpf(), and reads of the host's processes.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: history, mountPath: /var/lib/pyspybpf}
            - {name: token, mountPath: /etc/pyspybpf/listen, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: history
          hostPath: {path: /var/lib/pyspybpf, type: DirectoryOrCreate}
        - name: token
          secret: {secretName: pyspybpf-token, defaultMode: 256}
        # For commands run by `kubectl exec`.
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
