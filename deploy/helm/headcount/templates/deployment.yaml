{{- if include "headcount.isCluster" . }}
{{- include "headcount.validate" . }}
{{- include "headcount.validateCluster" . }}
{{- $name := include "headcount.name" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "headcount.labels" . | nindent 4 }}
spec:
  {{- if not .Values.cluster.autoscaling.enabled }}
  replicas: {{ .Values.cluster.replicas }}
  {{- else }}
  {{- with lookup "apps/v1" "Deployment" .Release.Namespace $name }}
  # As it stands, since an upgrade that removed the field would scale to 1. Autoscalers leave 0 alone.
  replicas: {{ .spec.replicas | default $.Values.cluster.autoscaling.minReplicas }}
  {{- end }}
  {{- end }}
  # A server stops before its successor starts. A surge pod would wait for a GPU that none gives up.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  # Time for DNS caches to learn of a new server before the next one stops.
  minReadySeconds: 30
  progressDeadlineSeconds: {{ add .Values.recoverySeconds 300 }}
  selector:
    matchLabels: {{- include "headcount.selector" . | nindent 6 }}
  template: {{- include "headcount.server" . | nindent 4 }}
{{- end }}
