apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: pyspybpf
  namespace: pyspybpf
  labels:
    app.kubernetes.io/name: pyspybpf
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pyspybpf
  podMetricsEndpoints:
    - port: http
      path: /metrics
      authorization:
        credentials: {name: pyspybpf-token, key: token}
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
