apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: {{ .Release.Name }}
      annotations:
        {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      containers:
        - name: api
          image: {{ .Values.image }}
          env:
            - {name: PGHOST, value: {{ .Values.database | quote }}}
            - {name: PGUSER, value: shop}
            - {name: PGDATABASE, value: shop}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ .Values.database | quote }}, key: password}
            - {name: PGRST_DB_ANON_ROLE, value: visitor}
            - {name: PGRST_ADMIN_SERVER_PORT, value: "3001"}
          ports:
            - {name: http, containerPort: 3000}
          readinessProbe:
            httpGet: {path: /ready, port: 3001}
            periodSeconds: 3
