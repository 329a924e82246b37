apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: pyspybpf
description: The profiler outlasts ordinary pods on a node under pressure, but never displaces one.
value: 1000000
preemptionPolicy: Never
