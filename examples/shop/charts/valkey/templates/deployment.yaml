apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: 1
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
        - name: valkey
          image: {{ .Values.image }}
          args: [--save, "", --maxmemory, {{ .Values.maxMemory | quote }}, --maxmemory-policy, allkeys-lru]
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            exec:
              command: [valkey-cli, ping]
            periodSeconds: 3
