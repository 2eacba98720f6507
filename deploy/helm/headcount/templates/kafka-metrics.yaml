{{- if (.Values.kafka).consumers }}
{{- $name := printf "%s-kafka" (include "headcount.name" .) }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels:
    {{- include "headcount.labels" . | nindent 4 }}
    app.kubernetes.io/component: kafka
spec:
  clusterIP: None
  selector: {{- include "headcount.kafkaSelector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9411, targetPort: metrics}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels:
    {{- include "headcount.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "headcount.kafkaSelector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings:
        # The job that the alert rules look for.
        - {action: replace, replacement: headcount-kafka, targetLabel: job}
        - {action: replace, sourceLabels: [namespace, pod], separator: /, targetLabel: instance}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "headcount.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "headcount.kafkaSelector" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- with .Values.networkPolicy.scrapers }}
  ingress:
    - ports: [{port: 9411}]
      from: {{- toYaml . | nindent 8 }}
  {{- end }}
{{- end }}
{{- end }}
