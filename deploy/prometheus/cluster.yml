# For compose.cluster.yaml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  # HeadcountDown and HeadcountNotScraped look for this job name.
  - job_name: headcount
    static_configs:
      - targets: ["server-1:9411", "server-2:9411", "server-3:9411"]
