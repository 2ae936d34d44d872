apiVersion: 1
providers:
  - name: mixable
    type: file
    options:
      path: /etc/grafana/dashboards
