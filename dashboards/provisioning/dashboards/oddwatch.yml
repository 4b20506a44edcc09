apiVersion: 1
providers:
  - name: oddwatch
    folder: oddwatch
    folderUid: oddwatch
    type: file
    allowUiUpdates: true
    options:
      path: /etc/grafana/dashboards
