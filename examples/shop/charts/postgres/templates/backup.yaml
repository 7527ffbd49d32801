{{- if .Values.backupBeforeDelete }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}-backups
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: {{ .Values.storage }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-backup
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 1
  template:
    metadata:
      annotations:
        sandbox.reckoner-ng/ready-after: "3"
    spec:
      restartPolicy: Never
      containers:
        - name: dump
          image: {{ .Values.image }}
          command: [sh, -c, 'pg_dump --format=custom --file="/backups/shop-$(date +%s).dump"']
          env:
            - {name: PGHOST, value: {{ .Release.Name | quote }}}
            - {name: PGUSER, value: shop}
            - {name: PGDATABASE, value: shop}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ .Release.Name | quote }}, key: password}
          volumeMounts:
            - {name: backups, mountPath: /backups}
      volumes:
        - name: backups
          persistentVolumeClaim:
            claimName: {{ .Release.Name }}-backups
{{- end }}
