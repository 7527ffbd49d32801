apiVersion: v2
name: small
description: A Deployment, a Service, a ConfigMap, and two hooks that are off
version: 1.0.0
