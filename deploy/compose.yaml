# Three nodes and their engines on one host, to try a cluster out. No engine is replicated.
#
#   ENGINE_PASSWORD=$(openssl rand -hex 16) docker compose -f deploy/compose.yaml up --build
#
# The first node to start prints an admin key. The nodes answer on ports 4318, 4328 and 4338.
name: tracebaton

x-node: &node
  image: tracebaton
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  volumes: ["keys:/keys"]
  environment:
    TRACEBATON_KEYS: /keys
    TRACEBATON_STORAGE_JOURNAL: nats://tracebaton:${ENGINE_PASSWORD:?}@journal:4222
    TRACEBATON_STORAGE_OBJECTS: s3://tracebaton/store
    TRACEBATON_STORAGE_CATALOG: postgres://tracebaton:${ENGINE_PASSWORD:?}@catalog/tracebaton
    AWS_ENDPOINT: http://objects:9000
    AWS_ACCESS_KEY_ID: tracebaton
    AWS_SECRET_ACCESS_KEY: ${ENGINE_PASSWORD:?}
  # A node that finds an engine not yet ready says so and exits, and is started again.
  depends_on: [journal, objects, catalog]

services:
  node-1: { <<: *node, ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"] }
  node-2: { <<: *node, ports: ["127.0.0.1:4328:4318"] }
  node-3: { <<: *node, ports: ["127.0.0.1:4338:4318"] }

  journal:
    image: nats:2.10
    command: ["--config", "/journal.conf"]
    configs: [{ source: journal, target: /journal.conf }]
    volumes: ["journal:/data"]

  objects:
    image: minio/minio:RELEASE.2025-01-20T14-49-07Z
    entrypoint: ["sh", "-c", "mkdir -p /data/tracebaton && exec minio server /data"]
    environment:
      MINIO_ROOT_USER: tracebaton
      MINIO_ROOT_PASSWORD: ${ENGINE_PASSWORD:?}
      MINIO_UPDATE: "off"
    volumes: ["objects:/data"]

  catalog:
    image: postgres:15
    environment:
      POSTGRES_USER: tracebaton
      POSTGRES_PASSWORD: ${ENGINE_PASSWORD:?}
    volumes: ["catalog:/var/lib/postgresql/data"]

configs:
  journal:
    # With one server, only a sync before each acknowledgement outlasts a power cut.
    content: |
      jetstream { store_dir: /data, sync_interval: always }
      authorization { user: tracebaton, password: "${ENGINE_PASSWORD:?}" }

volumes: { keys: {}, journal: {}, objects: {}, catalog: {} }
