# yaml-language-server: $schema=../../schemas/course.schema.json
#
# A small shop. Try it without a cluster:
#   reckoner-ng plot course.yml -a --sandbox
schema: v2
namespace: shop
repository: ./charts
concurrency: 4

releases:
  - name: crds
    labels: {tier: platform}

  - name: catalog
    depends_on: [crds]
    labels: {tier: app}
    values:
      currency: EUR

  - name: db
    chart: postgres
    labels: {tier: data}
    values:
      backupBeforeDelete: true

  - name: cache
    chart: valkey
    labels: {tier: data}

  - name: migrate
    depends_on: [db]
    labels: {tier: data}

  - name: api
    depends_on: [migrate]
    test: true
    labels: {tier: app}

  - name: web
    depends_on: [api, cache, catalog]
    labels: {tier: app}

# Each is meant for a cluster of its own. Choose one with -e.
environments:
  staging:
    remediation: force
    vars:
      DOMAIN: staging.example.com
    releases:
      web:
        values:
          host: shop.${DOMAIN}

  production:
    timeout: 10m
    rollback: true
    vars:
      DOMAIN: example.com
    releases:
      db:
        values:
          storage: 20Gi
      api:
        values:
          replicas: 3
      web:
        values:
          host: shop.${DOMAIN}
          replicas: 3
          serviceType: LoadBalancer
