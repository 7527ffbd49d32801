# yaml-language-server: $schema=../../../../schemas/course.schema.json
namespace: ${PREFIX}-shop

releases:
  - name: web
    chart: ./chart
    depends_on: [db] # It stands in the other team's file.
    labels: {team: shop, tier: app}
    files: [{path: web.yaml, expand: true}]
    values_from: # This is read once db is ready.
      - {kind: Secret, namespace: "${PREFIX}-data", name: db-app, key: password, target: database.password}
    patches: # The chart has no value for this field.
      - target: {kind: Deployment}
        patch: [{op: replace, path: /spec/replicas, value: $REPLICAS}]

vars: {REPLICAS: 1}
environments:
  production:
    vars: {REPLICAS: 3}
