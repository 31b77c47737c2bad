# See docs/deploying.md. It needs a Kafka cluster, and a Secret named actionstream.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - kubernetes/worker.yaml
  - kubernetes/alerts.yaml
  - kubernetes/web.yaml
  - kubernetes/camera.yaml

images:
  - name: actionstream
    newName: registry.example/actionstream
    newTag: 0.1.0

replicas:
  - name: actionstream-worker
    count: 2 # more than the topics' partitions would stand idle

# A change to any of these gives the map a new name, which restarts the pods that use it.
configMapGenerator:
  - name: actionstream-settings
    literals:
      - ACTIONSTREAM_BROKER=kafka:9092
      - ACTIONSTREAM_PARTITIONS=12
      - ACTIONSTREAM_METRICS_HOST=0.0.0.0
      - ACTIONSTREAM_METRICS_PORT=9470
  - name: actionstream-rules
    files: [rules.toml]
  - name: actionstream-site
    files: [site.toml]

patches:
  - path: kubernetes/every-pod.yaml
    target:
      kind: Deployment
