apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "headcount.name" . }}
  labels: {{- include "headcount.labels" . | nindent 4 }}
{{- with .Values.publish }}
data:
  publish.json: {{ toJson . | quote }}
{{- end }}
