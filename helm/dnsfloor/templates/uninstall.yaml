{{- /* lookup finds nothing under "helm template", whose output goes to tools that would run the hook at once, and could never update it. */}}
{{- if lookup "v1" "Namespace" "" "default" }}
# It removes the budget and the annotations, while the account still may. Applied by kubectl, it does nothing.
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-uninstall
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict "app.kubernetes.io/component" "uninstall") (include "dnsfloor.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 4 }}
  annotations:
    {{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
    {{- merge $hook .Values.podAnnotations | toYaml | nindent 4 }}
spec:
  restartPolicy: Never
  {{- include "dnsfloor.podSpec" . | nindent 2 }}
      args: [uninstall]
{{- end }}
