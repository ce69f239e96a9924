# Nodes only: bring your own NATS, bucket and PostgreSQL. docs/cluster.md makes the two secrets.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [nodes.yaml]
images:
  - { name: tracebaton, newName: tracebaton, newTag: 0.1.0 }
configMapGenerator:
  - name: tracebaton
    files: [config.toml]
