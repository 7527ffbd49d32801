"""Programs and services other than Helm and Kubernetes: hooks, secret backends, webhooks."""
