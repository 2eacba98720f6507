# Headcount with Prometheus and Grafana, on one machine:
#
#   GRAFANA_PASSWORD=... docker compose -f deploy/compose.yaml up -d
#
# Add `-f deploy/compose.gpu.yaml` to give the server a GPU.
name: headcount

services:
  headcount:
    image: headcount
    build: ..
    # Without TLS and tokens, so keep the published port on loopback.
    command: [--insecure]
    ports: ["127.0.0.1:7411:7411"]
    environment:
      HEADCOUNTD_METRICS_LISTEN: 0.0.0.0:9411
      # For Prometheus's remote read. It is not published: on this address the server answers to
      # any host name, so a web page that points its own name at 127.0.0.1 could call it.
      HEADCOUNTD_HTTP_LISTEN: 0.0.0.0:8411
    volumes: ["headcount:/var/lib/headcount"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for the Grafana user admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/headcount.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/headcount.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/headcount.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/headcount.json:ro
      - ./grafana/actives.json:/etc/grafana/dashboards/actives.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  headcount:
  prometheus:
  grafana:
