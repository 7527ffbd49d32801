image: nginx:1.28.0-alpine
replicas: 2
host: localhost
serviceType: ClusterIP
api: api # the name of its Service
podAnnotations:
  sandbox.reckoner-ng/ready-after: "1" # only the sandbox reads this
