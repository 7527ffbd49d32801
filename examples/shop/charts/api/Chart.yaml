apiVersion: v2
name: api
description: The shop's REST API, served from its database by PostgREST
version: 1.0.0
