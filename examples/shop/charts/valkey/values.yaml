image: valkey/valkey:8.1.3-alpine
maxMemory: 64mb
podAnnotations:
  sandbox.reckoner-ng/ready-after: "0.5" # only the sandbox reads this
