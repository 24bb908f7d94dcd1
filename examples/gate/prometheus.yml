scrape_configs:
  - job_name: api
    scrape_interval: 1s
    static_configs:
      - targets: ["127.0.0.1:9464"]
