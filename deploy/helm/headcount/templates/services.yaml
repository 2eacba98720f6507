apiVersion: v1
kind: Service
metadata:
  name: {{ include "headcount.name" . }}
  labels: {{- include "headcount.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "headcount.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: {{ .Values.service.port }}, targetPort: grpc}
    {{- if (.Values.http).enabled }}
    # Meshes and gateways take the protocol from the name.
    - {name: {{ ternary "https" "http" .Values.tls.enabled }}, port: {{ include "headcount.httpPort" . }}, targetPort: api}
    {{- end }}
---
# Gives a cluster's clients the address of every ready server, or governs the StatefulSet. It also
# gives Prometheus the metrics port, which the Service above leaves out.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "headcount.headless" . }}
  labels:
    {{- include "headcount.labels" . | nindent 4 }}
    app.kubernetes.io/component: peers
spec:
  clusterIP: None
  selector: {{- include "headcount.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 7411, targetPort: grpc}
    - {name: metrics, port: 9411, targetPort: metrics}
