# A scrape of the agents, for a Prometheus without the Operator. Mount a copy of the token there.
scrape_configs:
  - job_name: pyspybpf
    authorization:
      credentials_file: /etc/prometheus/pyspybpf/token
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [pyspybpf]
        selectors:
          - role: pod
            label: app.kubernetes.io/name=pyspybpf
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: http
        action: keep
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: node
