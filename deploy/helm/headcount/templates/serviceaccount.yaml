{{- if and (include "headcount.isCluster" .) (not (.Values.cluster.serviceAccount).name) }}
# An identity for the object store. It has no rights in Kubernetes.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "headcount.name" . }}
  labels: {{- include "headcount.labels" . | nindent 4 }}
  {{- with (.Values.cluster.serviceAccount).annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
