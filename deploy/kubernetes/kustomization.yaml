# Needs KEDA, a Prometheus in the namespace `monitoring`, and the secret in docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: luduan
resources: [namespace.yaml, redis.yaml, worker.yaml, orchestrator.yaml, network.yaml]
images:
  - { name: luduan, newName: luduan, newTag: local } # where you pushed the image
