image: postgres:17.6-alpine
database: db # the name of its Service and of its Secret
podAnnotations:
  sandbox.reckoner-ng/ready-after: "1" # only the sandbox reads this
