apiVersion: v2
name: web
description: The shop's front page, and a proxy to its API
version: 1.0.0
