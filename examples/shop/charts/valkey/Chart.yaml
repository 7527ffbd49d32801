apiVersion: v2
name: valkey
description: A Valkey server that keeps nothing on disk
version: 1.0.0
