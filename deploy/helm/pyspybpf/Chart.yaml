apiVersion: v2
name: pyspybpf
description: Continuous profiling of every Python process in a cluster, by eBPF
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.25.0-0"
keywords: [profiling, python, ebpf]
