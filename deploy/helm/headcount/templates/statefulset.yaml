{{- if not (include "headcount.isCluster" .) }}
{{- include "headcount.validate" . }}
{{- include "headcount.validateSingle" . }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "headcount.name" . }}
  labels: {{- include "headcount.labels" . | nindent 4 }}
spec:
  replicas: 1
  # Kubernetes refuses an upgrade that changes the next three fields or volumeClaimTemplates.
  serviceName: {{ include "headcount.headless" . }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "headcount.selector" . | nindent 6 }}
  template: {{- include "headcount.server" . | nindent 4 }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.storage.size }}
{{- end }}
