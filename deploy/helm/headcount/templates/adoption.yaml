{{- if and (include "headcount.isCluster" .) (.Values.cluster.adopt).claims }}
{{- $adopt := .Values.cluster.adopt }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "headcount.name" . }}-adopt
  labels: {{- include "headcount.labels" . | nindent 4 }}
  annotations:
    # Afterwards, since it needs the release's service account. A second run changes nothing.
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        {{- include "headcount.release" . | nindent 8 }}
        app.kubernetes.io/component: adoption
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "headcount.pod" . | nindent 6 }}
      {{- include "headcount.placement" . | nindent 6 }}
      serviceAccountName: {{ include "headcount.serviceAccount" . }}
      restartPolicy: Never
      containers:
        - name: adopt
          {{- include "headcount.container" . | nindent 10 }}
          args:
            # The servers may hold every GPU.
            - --backend=cpu
            - --cache-limit=0
            - --adopt
            {{- range $adopt.claims }}
            - /old/{{ . }}/store
            {{- end }}
          env:
            {{- include "headcount.clusterEnv" . | nindent 12 }}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          resources:
            requests: {cpu: 1, memory: {{ $adopt.memory }}}
            limits: {memory: {{ $adopt.memory }}}
          volumeMounts:
            - {name: data, mountPath: /var/lib/headcount}
            {{- range $i, $claim := $adopt.claims }}
            - {name: old-{{ $i }}, mountPath: /old/{{ $claim }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: data, emptyDir: {}}
        {{- range $i, $claim := $adopt.claims }}
        - {name: old-{{ $i }}, persistentVolumeClaim: {claimName: {{ quote $claim }}}}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
