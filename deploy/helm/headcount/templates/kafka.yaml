{{- include "headcount.validateKafka" . }}
{{- $kafka := .Values.kafka | default dict }}
{{- range $kafka.consumers }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "headcount.name" $ }}-kafka-{{ .name }}
  labels: {{- include "headcount.labels" $ | nindent 4 }}
spec:
  replicas: {{ hasKey . "replicas" | ternary .replicas 1 }}
  selector:
    matchLabels:
      {{- include "headcount.kafkaSelector" $ | nindent 6 }}
      headcount/consumer: {{ quote .name }}
  template:
    metadata:
      labels:
        {{- include "headcount.kafkaSelector" $ | nindent 8 }}
        headcount/consumer: {{ quote .name }}
        {{- with $kafka.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with $kafka.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "headcount.pod" $ | nindent 6 }}
      {{- with $kafka.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $kafka.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- $resources := .resources | default $kafka.resources }}
      {{- if $.Values.tokens.enabled }}
      # Keeps the other tokens from the container that reads the messages.
      initContainers:
        - name: token
          {{- include "headcount.container" $ | nindent 10 }}
          command:
            - sh
            - -ec
            - |
              awk '$1 == "write" { print $2; exit }' /etc/headcount/tokens >/run/headcount/token
              test -s /run/headcount/token || { echo "the tokens file has no write token"; exit 1; }
          resources: {{- toYaml $resources | nindent 12 }}
          volumeMounts:
            - {name: tokens, mountPath: /etc/headcount, readOnly: true}
            - {name: token, mountPath: /run/headcount}
      {{- end }}
      containers:
        - name: consumer
          {{- include "headcount.container" $ | nindent 10 }}
          command: [headcount]
          args:
            - ingest
            - {{ quote .counter }}
            - {{ printf "kafka://%s/%s" (join "," .brokers) .topic | quote }}
            - {{ printf "--group=%s" .group | quote }}
            - --metrics-listen={{ $.Values.listenHost }}:9411
            {{- if .secretName }}
            - --kafka-config=/etc/kafka/kafka.properties
            {{- end }}
            {{- if $.Values.tokens.enabled }}
            - --token-file=/run/headcount/token
            {{- if not $.Values.tls.enabled }}
            - --insecure
            {{- end }}
            {{- end }}
            {{- toYaml .args | nindent 12 }}
          env:
            - {name: HEADCOUNT_SERVER, value: "{{ include "headcount.address" $ }}"}
            {{- if $.Values.tls.enabled }}{{ include "headcount.clientTls" $ | nindent 12 }}{{ end }}
          ports:
            - {name: metrics, containerPort: 9411}
          # No liveness probe: a consumer that cannot go on exits.
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          resources: {{- toYaml $resources | nindent 12 }}
          volumeMounts:
            {{- if $.Values.tls.enabled }}
            - {name: tls, mountPath: /etc/headcount, readOnly: true}
            {{- end }}
            {{- if $.Values.tokens.enabled }}
            - {name: token, mountPath: /run/headcount, readOnly: true}
            {{- end }}
            {{- if .secretName }}
            - {name: kafka, mountPath: /etc/kafka, readOnly: true}
            {{- end }}
      volumes:
        {{- if $.Values.tls.enabled }}
        - name: tls
          secret:
            secretName: {{ include "headcount.tlsSecret" $ }}
            defaultMode: 288  # 0440
            items:
              - {key: ca.crt, path: ca.crt}
              {{- if $.Values.tls.clientCertificates }}
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.key}
              {{- end }}
        {{- end }}
        {{- if $.Values.tokens.enabled }}
        - name: tokens
          secret:
            secretName: {{ include "headcount.tokensSecret" $ }}
            defaultMode: 288
            items: [{key: tokens, path: tokens}]
        - {name: token, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        {{- end }}
        {{- with .secretName }}
        - name: kafka
          secret: {secretName: {{ quote . }}, defaultMode: 288}
        {{- end }}
{{- end }}
