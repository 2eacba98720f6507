{{/* Refusals that the schema cannot express, or not with a useful message. */}}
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
{{- if and $v.networkPolicy.httpClients (not ($v.http).enabled) }}
  {{- fail "networkPolicy.httpClients is given, but http.enabled is false" }}
{{- end }}
{{- if and ($v.http).enabled (eq (int (include "headcount.httpPort" .)) (int $v.service.port)) }}
  {{- fail "http.port and service.port must differ" }}
{{- end }}
{{- end }}

{{- define "headcount.validateSingle" -}}
{{- $name := include "headcount.name" . }}
{{- with .Values.cluster }}
  {{- if or (.catalog).url (.catalog).secretName (.storage).url (.storage).secretName (.autoscaling).enabled (.adopt).claims }}
    {{- fail "values under cluster are given, but cluster.enabled is false" }}
  {{- end }}
{{- end }}
{{- if lookup "apps/v1" "Deployment" .Release.Namespace $name }}
  {{- fail "the release is a cluster, and one server would not have its data; set cluster.enabled, or uninstall first" }}
{{- end }}
{{- /* Chart 0.1.0 could spread the data over several volumes, of which one server mounts the first. */}}
{{- $why := "without cluster.enabled this chart runs one server with one volume, and would strand the data on the others; see docs/kubernetes.md" }}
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

{{- define "headcount.validateCluster" -}}
{{- $cluster := .Values.cluster }}
{{- if not (hasKey $cluster "spreadOver") }}
  {{- fail "the defaults under cluster are missing; upgrade with --reset-then-reuse-values, not --reuse-values" }}
{{- end }}
{{- if gt (int .Values.replicas) 1 }}
  {{- fail "replicas is not a setting; remove it (--set replicas=1), and use cluster.replicas" }}
{{- end }}

{{- with $cluster.catalog }}
  {{- if eq (empty .url) (empty .urlKey) }}
    {{- fail "a cluster needs either cluster.catalog.url or cluster.catalog.urlKey" }}
  {{- end }}
  {{- if and .urlKey (not .secretName) }}
    {{- fail "cluster.catalog.urlKey needs cluster.catalog.secretName" }}
  {{- end }}
  {{- /* Checked here, since the schema's messages repeat the value. */}}
  {{- if regexMatch "://[^/@]*:[^/]*@|password=" .url }}
    {{- fail "cluster.catalog.url holds a password; put it in the Secret cluster.catalog.secretName" }}
  {{- end }}
  {{- if not (regexMatch "^(postgres(ql)?://|$)" .url) }}
    {{- fail "cluster.catalog.url must start with postgresql://" }}
  {{- end }}
{{- end }}

{{- with $cluster.storage }}
  {{- if hasPrefix "/" .url }}
    {{- $isMounted := false }}
    {{- range $.Values.extraVolumeMounts }}
      {{- $isMounted = or $isMounted (hasPrefix (printf "%s/" (clean .mountPath)) (printf "%s/" (clean $cluster.storage.url))) }}
    {{- end }}
    {{- if not $isMounted }}
      {{- fail "cluster.storage.url is a directory; mount a volume that all servers share there, with extraVolumeMounts" }}
    {{- end }}
    {{- if or .endpoint .region .secretName }}
      {{- fail "cluster.storage.url is a directory, which takes no endpoint, region or secretName" }}
    {{- end }}
  {{- else if not (regexMatch "^s3://[^/]" .url) }}
    {{- fail "a cluster needs cluster.storage.url: s3://BUCKET/PREFIX, or the path of a shared directory" }}
  {{- else if regexMatch "^s3://([^/]*@|[^/]*:.*@)" .url }}
    {{- fail "cluster.storage.url holds credentials; put them in the Secret cluster.storage.secretName" }}
  {{- end }}
{{- end }}

{{- if and $cluster.serviceAccount.name $cluster.serviceAccount.annotations }}
  {{- fail "cluster.serviceAccount.name is an existing account, which the chart cannot give annotations" }}
{{- end }}

{{- with $cluster.autoscaling }}
{{- if .enabled }}
  {{- if gt (int .minReplicas) (int .maxReplicas) }}
    {{- fail "cluster.autoscaling.minReplicas is above maxReplicas" }}
  {{- end }}
  {{- if not (or .cpuPercent .metrics) }}
    {{- fail "cluster.autoscaling needs cpuPercent or metrics" }}
  {{- end }}
  {{- if and .cpuPercent (not (or (($.Values.resources).requests).cpu (($.Values.resources).limits).cpu)) }}
    {{- fail "cluster.autoscaling.cpuPercent needs resources.requests.cpu" }}
  {{- end }}
{{- end }}
{{- end }}
{{- include "headcount.refuseStrandedVolumes" . }}
{{- end }}

{{/* A release that becomes a cluster takes the data on its volumes along, unless told not to. */}}
{{- define "headcount.refuseStrandedVolumes" -}}
{{- $name := include "headcount.name" . }}
{{- $adopt := .Values.cluster.adopt }}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
  {{- if .spec.replicas }}
    {{- fail (printf "stop the release's servers before it becomes a cluster: kubectl scale statefulset/%s --replicas 0" $name) }}
  {{- end }}
{{- end }}
{{- if not (or $adopt.ignoreOthers (lookup "apps/v1" "Deployment" .Release.Namespace $name)) }}
  {{- range (lookup "v1" "PersistentVolumeClaim" .Release.Namespace "").items }}
    {{- if and (regexMatch (printf "^data-%s-[0-9]+$" (regexQuoteMeta $name)) .metadata.name) (not (has .metadata.name $adopt.claims)) }}
      {{- fail (printf "the cluster would lack the data on the claim %s; name it in cluster.adopt.claims, or set cluster.adopt.ignoreOthers" .metadata.name) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "headcount.validateKafka" -}}
{{- $names := dict }}
{{- $readers := dict }}
{{- range (.Values.kafka).consumers }}
  {{- if hasKey $names .name }}
    {{- fail (printf "two of kafka.consumers have the name %s" .name) }}
  {{- end }}
  {{- $_ := set $names .name true }}
  {{- $share := printf "%s/%s" .topic .group }}
  {{- with get $readers $share }}
    {{- fail (printf "the Kafka consumer %s has the topic and group of another, so each would get only some partitions; give each its own group" .) }}
  {{- end }}
  {{- $_ := set $readers $share .name }}
  {{- if has "--until-end" .args }}
    {{- fail (printf "the Kafka consumer %s has --until-end, and would be restarted for ever" .name) }}
  {{- end }}
{{- end }}
{{- end }}
