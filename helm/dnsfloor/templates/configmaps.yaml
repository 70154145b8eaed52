apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-manifest
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "dnsfloor.labels" . | nindent 4 }}
data:
  allow-shrink-to: {{ int .Values.allowShrinkTo | quote }}
  manifest.yaml: |
    {{- include "dnsfloor.manifest" . | fromJson | toYaml | nindent 4 }}
---
# The pods keep the last good manifest here. The chart gives it no data, so no installer sees a drift.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-state
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "dnsfloor.labels" . | nindent 4 }}
