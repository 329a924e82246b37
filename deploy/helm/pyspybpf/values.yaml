image:
  # Required: where you pushed the image that deploy/image/Containerfile builds.
  repository: ""
  # The chart's appVersion if empty. A digest (sha256:...) takes the tag's place.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The agent's variables, such as PYSPYBPF_PYROSCOPE, PYSPYBPF_RATE or HTTPS_PROXY. A list gives
# an option several times.
env: {}
# The same, for values that belong in a Secret, such as PYSPYBPF_SENTRY_DSN.
secretEnv: {}
# A Secret of your own, whose keys are such variables.
existingEnvSecret: ""
# More arguments for `pyspybpf agent`, such as [--namespace, shop].
args: []
# A ConfigMap whose key ca.crt verifies the receivers of pushes.
caConfigMap: ""

history:
  enabled: true
  hostPath: /var/lib/pyspybpf
  retain: 24h
  # A day takes 20 to 45 MiB for each busy core, or 110 MiB with the modes cpu,wall.
  retainSize: 512MiB

listen:
  port: 9470
  # The token for everything but /healthz. If empty, one is made at random, and upgrades keep it.
  token: ""
  # A Secret of your own with the key `token`. Use it with `helm template`, which cannot keep one.
  existingSecret: ""
  # Serves profiles to anything that reaches the pod, and adds the prometheus.io annotations.
  insecure: false

# A scrape of /metrics, for clusters that have the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}
  interval: ""

capabilities:
  # For Debian's and Ubuntu's kernels, where kernel.perf_event_paranoid is 3 or more.
  sysAdmin: false
  # For Linux 5.10, which counts BPF maps against the limit on locked memory.
  sysResource: false

# The runtimes' default policies can refuse bpf(), and reads of the host's processes.
seccompProfile: {type: Unconfined}
appArmorProfile: {type: Unconfined}
seLinuxOptions: {type: spc_t}

rbac:
  # Lets the agent list and watch pods. Without it, names come from the node's files.
  create: true
  # Lets the agent's account use OpenShift's `privileged` constraints, which hostPID needs there.
  # `auto` does so if the cluster is OpenShift and `create` is true.
  openshift: auto
serviceAccount:
  # An account of your own. If empty, the chart makes one.
  existing: ""
  annotations: {}

priorityClass:
  # A class that outlasts ordinary pods on a node under pressure, but never displaces one.
  create: true
  value: 1000000
  # A class of your own, in its place.
  existing: ""

resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {cpu: 500m, memory: 512Mi}
maxUnavailable: 10%
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
affinity: {}
podLabels: {}
podAnnotations: {}
