{{- $sql := .Files.Get "schema.sql" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job cannot be changed, so each change gets a Job of its own. */}}
  name: {{ .Release.Name }}-{{ print $sql (toJson .Values) .Chart.Version | sha256sum | trunc 8 }}
spec:
  backoffLimit: 2
  template:
    metadata:
      annotations:
        {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: {{ .Values.image }}
          command: [psql, --command, {{ quote $sql }}]
          env:
            - {name: PGHOST, value: {{ .Values.database | quote }}}
            - {name: PGUSER, value: shop}
            - {name: PGDATABASE, value: shop}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ .Values.database | quote }}, key: password}
