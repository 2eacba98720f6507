{{/* The pod template of the StatefulSet and of the Deployment. */}}
{{- define "headcount.server" -}}
{{- $isCluster := include "headcount.isCluster" . -}}
metadata:
  labels:
    {{- include "headcount.selector" . | nindent 4 }}
    {{- with .Values.podLabels }}{{ toYaml . | nindent 4 }}{{ end }}
  annotations:
    checksum/publish: {{ toJson .Values.publish | sha256sum | quote }}
    {{- with .Values.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- include "headcount.pod" . | nindent 2 }}
  {{- include "headcount.placement" . | nindent 2 }}
  {{- if $isCluster }}
  serviceAccountName: {{ include "headcount.serviceAccount" . }}
  topologySpreadConstraints:
    {{- range .Values.cluster.spreadOver }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "headcount.selector" $ | nindent 10 }}
    {{- end }}
  {{- end }}
  {{- with .Values.affinity }}
  affinity: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if and .Values.gpu.enabled .Values.gpu.runtimeClassName }}
  runtimeClassName: {{ .Values.gpu.runtimeClassName }}
  {{- end }}
  containers:
    - name: headcount
      {{- include "headcount.container" . | nindent 6 }}
      args:
        - --listen={{ .Values.listenHost }}:7411
        - --metrics-listen={{ .Values.listenHost }}:9411
        {{- if (.Values.http).enabled }}
        - --http-listen={{ .Values.listenHost }}:8411
        {{- end }}
        {{- if $isCluster }}
        - --data-dir=/var/lib/headcount
        # Its default, half of the free room, would be half of the node's.
        - --cache-limit={{ .Values.cluster.cacheLimit }}
        {{- else }}
        # Below the volume's root, which may hold lost+found or a store being restored.
        - --data-dir=/var/lib/headcount/store
        {{- end }}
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
        {{- with .Values.extraArgs }}{{ toYaml . | nindent 8 }}{{ end }}
      env:
        {{- if .Values.tls.enabled }}{{ include "headcount.clientTls" . | nindent 8 }}{{ end }}
        {{- if $isCluster }}{{ include "headcount.clusterEnv" . | nindent 8 }}{{ end }}
        {{- with .Values.extraEnv }}{{ toYaml . | nindent 8 }}{{ end }}
      ports:
        - {name: grpc, containerPort: 7411}
        - {name: metrics, containerPort: 9411}
        {{- if (.Values.http).enabled }}
        - {name: api, containerPort: 8411}
        {{- end }}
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
      {{- if $isCluster }}
      # Serves until the Services have stopped sending it new connections.
      lifecycle:
        preStop:
          exec: {command: [sleep, "5"]}
      {{- end }}
      {{- $resources := deepCopy (.Values.resources | default dict) }}
      {{- if .Values.gpu.enabled }}
      {{- $resources = merge $resources (dict "limits" (dict .Values.gpu.resource 1)) }}
      {{- end }}
      {{- if and $isCluster (ne (toString .Values.cluster.cacheLimit) "0") }}
      {{- $cache := dict "ephemeral-storage" (trimSuffix "B" .Values.cluster.cacheLimit) }}
      {{- $resources = merge $resources (dict "requests" $cache) }}
      {{- end }}
      resources: {{- toYaml $resources | nindent 8 }}
      volumeMounts:
        - {name: data, mountPath: /var/lib/headcount}
        - {name: config, mountPath: /etc/headcount, readOnly: true}
        {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - {{ include "headcount.configVolume" . | indent 6 | trim }}
    {{- if $isCluster }}
    - {name: data, emptyDir: {}}
    {{- end }}
    {{- with .Values.extraVolumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}

{{/* The nodes that a server may run on. The adoption Job must reach the same ones for their volumes. */}}
{{- define "headcount.placement" -}}
{{- $tolerations := .Values.tolerations | default list }}
{{- if .Values.gpu.enabled }}
{{- $tolerations = append $tolerations (dict "key" "nvidia.com/gpu" "operator" "Exists" "effect" "NoSchedule") }}
{{- end -}}
tolerations: {{- toYaml $tolerations | nindent 2 }}
{{- with .Values.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ . }}
{{- end }}
{{- end }}

{{/* What names the catalog and the storage, and lets a pod in. */}}
{{- define "headcount.clusterEnv" -}}
{{- $catalog := .Values.cluster.catalog }}
{{- $storage := .Values.cluster.storage -}}
- name: HEADCOUNTD_CATALOG
{{- if $catalog.urlKey }}
  valueFrom:
    secretKeyRef: {name: {{ quote $catalog.secretName }}, key: {{ quote $catalog.urlKey }}}
{{- else }}
  value: {{ quote $catalog.url }}
{{- if $catalog.secretName }}
- name: PGPASSWORD
  valueFrom:
    secretKeyRef: {name: {{ quote $catalog.secretName }}, key: {{ quote $catalog.passwordKey }}}
{{- end }}
{{- end }}
- {name: HEADCOUNTD_STORAGE, value: {{ quote $storage.url }}}
{{- with $storage.endpoint }}
- {name: AWS_ENDPOINT_URL, value: {{ quote . }}}
{{- end }}
{{- with $storage.region }}
- {name: AWS_REGION, value: {{ quote . }}}
{{- end }}
{{- if $storage.secretName }}
- name: AWS_ACCESS_KEY_ID
  valueFrom:
    secretKeyRef: {name: {{ quote $storage.secretName }}, key: {{ quote $storage.accessKeyIdKey }}}
- name: AWS_SECRET_ACCESS_KEY
  valueFrom:
    secretKeyRef: {name: {{ quote $storage.secretName }}, key: {{ quote $storage.secretAccessKeyKey }}}
{{- end }}
{{- end }}
