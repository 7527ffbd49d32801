# This stands in for a database's chart: it only publishes the login.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-app
data:
  password: {{ required "password is missing" .Values.password | b64enc | quote }}
