image: postgrest/postgrest:v12.2.12
testImage: busybox:1.37.0
replicas: 2
database: db # the name of its Service and of its Secret
podAnnotations:
  sandbox.reckoner-ng/ready-after: "1.5" # only the sandbox reads this
