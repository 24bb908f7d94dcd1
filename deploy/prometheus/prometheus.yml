global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: deciban
    authorization:
      credentials_file: /tmp/deciban-token
    static_configs:
      - targets: ["worker:8080"]
