apiVersion: v2
name: migrate
description: A Job that brings the database's schema up to date
version: 1.0.0
