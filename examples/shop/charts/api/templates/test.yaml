apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-lists-products
  annotations:
    helm.sh/hook: test
    sandbox.reckoner-ng/ready-after: "0.5"
spec:
  restartPolicy: Never
  containers:
    - name: test
      image: {{ .Values.testImage }}
      command: [sh, -c, "wget -q -O - http://{{ .Release.Name }}/products | grep compass"]
