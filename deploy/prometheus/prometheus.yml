# For Compose. The rules and the dashboards rely on these two job names.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: cladecast-serve
    dns_sd_configs: [{names: [serve], type: A, port: 9464}]
  - job_name: cladecast-refine
    dns_sd_configs: [{names: [refine], type: A, port: 9465}]
