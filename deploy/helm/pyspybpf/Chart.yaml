apiVersion: v2
name: pyspybpf
description: Continuous profiling of every Python process in a cluster, by eBPF
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
keywords: [profiling, python, ebpf]
