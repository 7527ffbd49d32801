apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  site.conf: |
    server {
      listen 80;
      server_name {{ .Values.host }};
      root /etc/nginx/conf.d;
      location = / { try_files /index.html =404; }
      location /api/ { proxy_pass http://{{ .Values.api }}/; }
      location / { return 404; }
    }
  index.html: |
    <!doctype html>
    <title>The chandlery</title>
    <h1>The chandlery at {{ .Values.host }}</h1>
    <p><a href="/api/products">Our products</a></p>
