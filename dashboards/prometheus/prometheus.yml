# Paths are relative to this file.
global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: oddwatch
    authorization:
      credentials_file: ../oddwatch-secrets/token
    file_sd_configs:
      - files: [targets.yml]
