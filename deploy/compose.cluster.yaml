# A cluster of three servers on PostgreSQL and MinIO, with Prometheus and Grafana, on one machine:
#
#   for name in POSTGRES MINIO GRAFANA; do
#     echo "${name}_PASSWORD=$(openssl rand -hex 16)"
#   done >deploy/.env
#   docker compose -f deploy/compose.cluster.yaml up -d
#   headcount --server localhost:7411,localhost:7412,localhost:7413 status
#
# Keep deploy/.env: PostgreSQL and Grafana take their passwords only at the first start.
name: headcount-cluster

x-server: &server
  image: headcount
  pull_policy: never
  # Without TLS and tokens, so keep the published ports on loopback.
  command: [--insecure]
  environment:
    HEADCOUNTD_CATALOG: postgresql://headcount@postgres/headcount
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    HEADCOUNTD_STORAGE: s3://headcount/cluster
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_REGION: us-east-1
    AWS_ACCESS_KEY_ID: headcount
    AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:?choose a password of 8 or more characters for MinIO}
    AWS_EC2_METADATA_DISABLED: "true"
    HEADCOUNTD_METRICS_LISTEN: 0.0.0.0:9411
    # For Prometheus's remote read. compose.yaml says why it is not published.
    HEADCOUNTD_HTTP_LISTEN: 0.0.0.0:8411
    # By default each server would take half of the machine's memory and free disk.
    HEADCOUNTD_MEMORY_LIMIT: 1GiB
    HEADCOUNTD_CACHE_LIMIT: 2GiB
  # Other containers reach all three by this name.
  networks: {default: {aliases: [headcount]}}
  # A server waits 30 seconds for these, and is restarted if they take longer.
  depends_on: [postgres, minio]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  restart: unless-stopped

services:
  server-1:
    <<: *server
    build: ..
    ports: ["127.0.0.1:7411:7411"]
  server-2:
    <<: *server
    ports: ["127.0.0.1:7412:7411"]
  server-3:
    <<: *server
    ports: ["127.0.0.1:7413:7411"]

  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: headcount
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes: ["postgres:/var/lib/postgresql"]
    restart: unless-stopped

  minio:
    image: quay.io/minio/minio:RELEASE.2025-09-07T16-13-09Z
    # On a single drive, a directory is a bucket.
    entrypoint: [sh, -ec, "mkdir -p /data/headcount && exec minio server /data"]
    environment:
      MINIO_ROOT_USER: headcount
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?choose a password of 8 or more characters for MinIO}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    volumes: ["minio:/data"]
    restart: unless-stopped

  prometheus:
    extends: {file: compose.yaml, service: prometheus}
    command: [--config.file=/etc/prometheus/cluster.yml, --storage.tsdb.path=/prometheus]

  grafana:
    extends: {file: compose.yaml, service: grafana}

volumes:
  postgres:
  minio:
  prometheus:
  grafana:
