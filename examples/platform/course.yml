# yaml-language-server: $schema=../../schemas/course.schema.json
name: platform
include: [teams/*/course.yml]
concurrency: 4
vars: {PREFIX: dev, DOMAIN: localhost} # These hold without -e.

environments:
  staging:
    remediation: force
    vars: {PREFIX: staging, DOMAIN: staging.example.com}
  production:
    rollback: true
    vars: {PREFIX: production, DOMAIN: example.com}
