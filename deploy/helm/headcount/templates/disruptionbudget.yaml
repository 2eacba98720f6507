{{- if .Values.disruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "headcount.name" . }}
  labels: {{- include "headcount.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  {{- if and (include "headcount.isCluster" .) (semverCompare ">=1.27.0-0" .Capabilities.KubeVersion.Version) }}
  # No server is ready while PostgreSQL is away, and that should not block node drains.
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels: {{- include "headcount.selector" . | nindent 6 }}
{{- end }}
