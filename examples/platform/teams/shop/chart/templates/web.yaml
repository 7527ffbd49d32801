apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  DB_PASSWORD: {{ .Values.database.password | b64enc | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: 2
  selector:
    matchLabels: {app: {{ .Release.Name | quote }} }
  template:
    metadata:
      labels: {app: {{ .Release.Name | quote }} }
    spec:
      containers:
        - name: web
          image: nginx:1.29-alpine
          env: [{name: HOST, value: {{ .Values.host | quote }} }]
          envFrom: [{secretRef: {name: {{ .Release.Name | quote }} }}]
