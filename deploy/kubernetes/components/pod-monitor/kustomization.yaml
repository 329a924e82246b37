# A scrape of /metrics, for clusters that have the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - podmonitor.yaml
