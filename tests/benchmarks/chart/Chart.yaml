apiVersion: v2
name: small
description: A Deployment, a Service and a ConfigMap
version: 1.0.0
