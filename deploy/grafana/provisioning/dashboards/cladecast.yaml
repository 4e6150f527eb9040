apiVersion: 1
providers:
  - {name: cladecast, type: file, options: {path: /etc/grafana/dashboards}}
