apiVersion: v2
name: crds
description: The shop's custom resource definitions
version: 1.0.0
