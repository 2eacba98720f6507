apiVersion: v1
kind: Pod
metadata:
  name: {{ include "headcount.name" . }}-test
  labels:
    {{- include "headcount.labels" . | nindent 4 }}
    app.kubernetes.io/component: test
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "headcount.pod" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: status
      {{- include "headcount.container" . | nindent 6 }}
      command:
        - sh
        - -ec
        - |
          {{- if .Values.tokens.enabled }}
          export HEADCOUNT_TOKEN="$(awk '$1 == "admin" { print $2; exit }' /etc/headcount/tokens)"
          {{- end }}
          headcount status{{ if not .Values.tls.enabled }} --insecure{{ end }}
      env:
        - {name: HEADCOUNT_SERVER, value: "{{ include "headcount.address" . }}"}
        {{- if .Values.tls.enabled }}{{ include "headcount.clientTls" . | nindent 8 }}{{ end }}
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {memory: 128Mi}
      volumeMounts:
        - {name: config, mountPath: /etc/headcount, readOnly: true}
  volumes:
    - {{ include "headcount.configVolume" . | indent 6 | trim }}
