{{/* At most 52 characters, since a pod's revision label adds 11 and may have 63. */}}
{{- define "headcount.name" -}}
{{- $name := ternary .Release.Name (printf "%s-headcount" .Release.Name) (contains "headcount" .Release.Name) -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "headcount.host" -}}
{{ include "headcount.name" . }}.{{ .Release.Namespace }}.svc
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

{{- define "headcount.labels" -}}
{{ include "headcount.release" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* What the server's pod and the test pod share. */}}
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

{{- define "headcount.validate" -}}
{{- $v := .Values }}
{{- if and $v.tls.clientCertificates (not $v.tls.enabled) }}
  {{- fail "tls.clientCertificates needs tls.enabled" }}
{{- end }}
{{- if not (or $v.insecure (and $v.tls.enabled (or $v.tokens.enabled $v.tls.clientCertificates))) }}
  {{- fail "the server needs TLS, and tokens or client certificates; set insecure=true to do without" }}
{{- end }}
{{- if and $v.serviceMonitor.enabled $v.networkPolicy.enabled (not $v.networkPolicy.scrapers) }}
  {{- fail "the network policy would block Prometheus; name it in networkPolicy.scrapers" }}
{{- end }}
{{- include "headcount.refuseSeveralServers" . }}
{{- end }}

{{/* Chart 0.1.0 could spread the data over several volumes, of which this one mounts the first. */}}
{{- define "headcount.refuseSeveralServers" -}}
{{- $name := include "headcount.name" . }}
{{- $why := "this chart runs one server with one volume, and would strand the data on the others; see CHANGELOG.md" }}
{{- if gt (int .Values.replicas) 1 }}
  {{- fail (printf "replicas is %d, but %s" (int .Values.replicas) $why) }}
{{- end }}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
  {{- if gt (int .spec.replicas) 1 }}
    {{- fail (printf "the release has %d replicas, but %s" (int .spec.replicas) $why) }}
  {{- end }}
{{- end }}
{{- /* Claims outlive both scaling down and helm uninstall. */}}
{{- range (lookup "v1" "PersistentVolumeClaim" .Release.Namespace "").items }}
  {{- if regexMatch (printf "^data-%s-[1-9][0-9]*$" (regexQuoteMeta $name)) .metadata.name }}
    {{- fail (printf "the claim %s holds a further replica's volume, but %s" .metadata.name $why) }}
  {{- end }}
{{- end }}
{{- end }}
