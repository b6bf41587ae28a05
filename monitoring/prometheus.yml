# Scrapes the three nodes of `nyala cluster up`. The rules and the dashboard expect the job to be named nyala.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: nyala
    metrics_path: /prometheus
    params:
      by: [table] # Without this there are about 25 series for each replica.
    ## For a secured cluster; see docs/security.md.
    # scheme: https
    # tls_config: { ca_file: /etc/prometheus/nyala-ca.pem }
    # authorization: { credentials_file: /etc/prometheus/nyala.token }
    static_configs:
      - targets: ["127.0.0.1:8051", "127.0.0.1:8053", "127.0.0.1:8055"]
