apiVersion: v2
name: catalog
description: What the shop sells, as a Catalog resource
version: 1.0.0
