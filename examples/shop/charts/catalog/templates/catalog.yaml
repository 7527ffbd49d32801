apiVersion: shop.example.com/v1
kind: Catalog
metadata:
  name: {{ .Release.Name }}
spec:
  currency: {{ .Values.currency | quote }}
  departments: {{ toJson .Values.departments }}
