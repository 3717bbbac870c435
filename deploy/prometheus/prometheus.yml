global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: luduan-orchestrator
    static_configs:
      - targets: ["orchestrator:8000"]
  - job_name: luduan-worker
    dns_sd_configs: # one address for each replica
      - { names: [worker], type: A, port: 9540, refresh_interval: 10s }
