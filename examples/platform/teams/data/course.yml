# yaml-language-server: $schema=../../../../schemas/course.schema.json
namespace: ${PREFIX}-data

releases:
  - name: db
    chart: ./chart
    labels: {team: data, tier: storage}
    secret_files: [db.sops.yaml] # make-secret.sh writes this.

  - name: alerts
    manifests: [alerts/] # Plain YAML, with no chart.
    depends_on: [db]
    labels: {team: data, tier: monitoring}
