# The agent on every Linux node. An overlay sets the image: see docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pyspybpf
labels:
  - pairs:
      app.kubernetes.io/name: pyspybpf
    includeSelectors: true
resources:
  - namespace.yaml
  - rbac.yaml
  - priorityclass.yaml
  - daemonset.yaml
# Any of the agent's variables. An overlay adds its own with `behavior: merge`.
configMapGenerator:
  - name: pyspybpf
    literals:
      - PYSPYBPF_DATA_DIR=/var/lib/pyspybpf
      - PYSPYBPF_LISTEN=:9470
      - PYSPYBPF_LISTEN_TOKEN_FILE=/etc/pyspybpf/listen/token
