# The targets are those of compose.yaml. With systemd they are 127.0.0.1:9470 and 127.0.0.1:9469.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: actionstream-worker
    dns_sd_configs: # one address for each replica
      - { names: [worker], type: A, port: 9470 }
  - job_name: actionstream-alerts
    static_configs:
      - targets: ["alerts:9470"]
