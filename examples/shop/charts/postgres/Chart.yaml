apiVersion: v2
name: postgres
description: One PostgreSQL server with a volume
version: 1.0.0
