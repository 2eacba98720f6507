{{/* At most 52 characters, since a pod's revision label adds 11 and may have 63. */}}
{{- define "headcount.name" -}}
{{- $name := ternary .Release.Name (printf "%s-headcount" .Release.Name) (contains "headcount" .Release.Name) -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "headcount.host" -}}
{{ include "headcount.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Empty for one server. `helm upgrade --reuse-values` from 0.1.0 brings no `cluster` at all. */}}
{{- define "headcount.isCluster" -}}
{{ if (.Values.cluster).enabled }}true{{ end }}
{{- end }}

{{- define "headcount.headless" -}}
{{ include "headcount.name" . }}-{{ if include "headcount.isCluster" . }}servers{{ else }}peers{{ end }}
{{- end }}

{{/* What clients dial. */}}
{{- define "headcount.address" -}}
{{- if include "headcount.isCluster" . -}}
{{ include "headcount.headless" . }}.{{ .Release.Namespace }}.svc:7411
{{- else -}}
{{ include "headcount.host" . }}:{{ .Values.service.port }}
{{- end }}
{{- end }}

{{- define "headcount.serviceAccount" -}}
{{ .Values.cluster.serviceAccount.name | default (include "headcount.name" .) }}
{{- end }}

{{- define "headcount.serverName" -}}
{{ .Values.tls.serverName | default (include "headcount.host" .) }}
{{- end }}

{{- define "headcount.tlsSecret" -}}
{{ .Values.tls.secretName | default (printf "%s-tls" (include "headcount.name" .)) }}
{{- end }}

{{- define "headcount.tokensSecret" -}}
{{ .Values.tokens.secretName | default (printf "%s-tokens" (include "headcount.name" .)) }}
{{- end }}

{{- define "headcount.release" -}}
app.kubernetes.io/name: headcount
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "headcount.selector" -}}
{{ include "headcount.release" . }}
app.kubernetes.io/component: server
{{- end }}

{{- define "headcount.kafkaSelector" -}}
{{ include "headcount.release" . }}
app.kubernetes.io/component: kafka
{{- end }}

{{- define "headcount.labels" -}}
{{ include "headcount.release" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* What all the chart's pods share. */}}
{{- define "headcount.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "headcount.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* The volume mounted at /etc/headcount. */}}
{{- define "headcount.configVolume" -}}
name: config
projected:
  defaultMode: 288  # 0440
  sources:
    - configMap:
        name: {{ include "headcount.name" . }}
    {{- if .Values.tls.enabled }}
    - secret:
        name: {{ include "headcount.tlsSecret" . }}
        items:
          - {key: tls.crt, path: tls.crt}
          - {key: tls.key, path: tls.key}
          - {key: ca.crt, path: ca.crt}
    {{- end }}
    {{- if .Values.tokens.enabled }}
    - secret:
        name: {{ include "headcount.tokensSecret" . }}
        items:
          - {key: tokens, path: tokens}
    {{- end }}
{{- end }}

{{/* Lets the headcount command in a pod reach the server, given a token. */}}
{{- define "headcount.clientTls" -}}
- {name: HEADCOUNT_TLS_CA, value: /etc/headcount/ca.crt}
- {name: HEADCOUNT_TLS_NAME, value: {{ include "headcount.serverName" . | quote }}}
{{- if .Values.tls.clientCertificates }}
- {name: HEADCOUNT_TLS_CERT, value: /etc/headcount/tls.crt}
- {name: HEADCOUNT_TLS_KEY, value: /etc/headcount/tls.key}
{{- end }}
{{- end }}

{{/* `helm upgrade --reuse-values` from a chart without `http` brings no default for it. */}}
{{- define "headcount.httpPort" -}}
{{ .Values.http.port | default 8411 }}
{{- end }}
