{{- include "headcount.validate" . -}}
{{- $name := include "headcount.name" . -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "headcount.labels" . | nindent 4 }}
spec:
  replicas: 1
  # Kubernetes refuses an upgrade that changes the next three fields or volumeClaimTemplates.
  serviceName: {{ $name }}-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "headcount.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "headcount.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        checksum/publish: {{ toJson .Values.publish | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "headcount.pod" . | nindent 6 }}
      containers:
        - name: headcount
          {{- include "headcount.container" . | nindent 10 }}
          args:
            - --listen={{ .Values.listenHost }}:7411
            - --metrics-listen={{ .Values.listenHost }}:9411
            # Below the volume's root, which may hold lost+found or a store being restored.
            - --data-dir=/var/lib/headcount/store
            - --backend={{ ternary "cuda" "cpu" .Values.gpu.enabled }}
            {{- with .Values.memoryLimit }}
            - --memory-limit={{ . }}
            {{- end }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- if .Values.tls.enabled }}
            - --tls-cert=/etc/headcount/tls.crt
            - --tls-key=/etc/headcount/tls.key
            {{- end }}
            {{- if .Values.tls.clientCertificates }}
            - --tls-client-ca=/etc/headcount/ca.crt
            {{- end }}
            {{- if .Values.tokens.enabled }}
            - --tokens=/etc/headcount/tokens
            {{- end }}
            {{- if .Values.insecure }}
            - --insecure
            {{- end }}
            {{- if .Values.publish }}
            - --publish=/etc/headcount/publish.json
            {{- end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- if .Values.tls.enabled }}
          env: {{- include "headcount.clientTls" . | nindent 12 }}
          {{- end }}
          ports:
            - {name: grpc, containerPort: 7411}
            - {name: metrics, containerPort: 9411}
          # The ports open after recovery. Probes use HTTP, as the kubelet's gRPC probe has no TLS.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: {{ div .Values.recoverySeconds 2 }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- $resources := deepCopy (.Values.resources | default dict) }}
          {{- if .Values.gpu.enabled }}
          {{- $resources = merge $resources (dict "limits" (dict .Values.gpu.resource 1)) }}
          {{- end }}
          resources: {{- toYaml $resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/headcount}
            - {name: config, mountPath: /etc/headcount, readOnly: true}
      volumes:
        - {{ include "headcount.configVolume" . | indent 10 | trim }}
      {{- $tolerations := .Values.tolerations | default list }}
      {{- if .Values.gpu.enabled }}
      {{- $tolerations = append $tolerations (dict "key" "nvidia.com/gpu" "operator" "Exists" "effect" "NoSchedule") }}
      {{- with .Values.gpu.runtimeClassName }}
      runtimeClassName: {{ . }}
      {{- end }}
      {{- end }}
      {{- with $tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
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
