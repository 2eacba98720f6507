{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "headcount.name" . }}
  labels: {{- include "headcount.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "headcount.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  # The kubelet's probes need no rule: traffic from a pod's own node is always allowed.
  ingress:
    - ports: [{port: 7411}{{ if (.Values.http).enabled }}, {port: 8411}{{ end }}]
      from:
        - podSelector:
            matchLabels: {{- include "headcount.release" . | nindent 14 }}
        {{- with .Values.networkPolicy.clients }}{{ toYaml . | nindent 8 }}{{ end }}
    {{- with .Values.networkPolicy.httpClients }}
    - ports: [{port: 8411}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- with .Values.networkPolicy.scrapers }}
    - ports: [{port: 9411}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}
