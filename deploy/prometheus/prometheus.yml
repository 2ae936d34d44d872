global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: mixable
    # Compose's DNS gives one address for each container of the service.
    dns_sd_configs:
      - names: [mixable]
        type: A
        port: 9464
