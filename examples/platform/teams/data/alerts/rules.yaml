apiVersion: v1
kind: ConfigMap
metadata:
  name: db-alerts
data:
  rules.yaml: |
    groups:
      - name: db
        rules:
          - alert: DatabaseDown
            expr: pg_up == 0
            annotations: {summary: "{{ $labels.job }} is down"}
