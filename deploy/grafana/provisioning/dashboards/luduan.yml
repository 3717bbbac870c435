apiVersion: 1
providers:
  - name: luduan
    type: file
    options: { path: /etc/grafana/dashboards }
