{{- if not .Values.priorityClassName }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "dnsfloor.account" . }}
  labels: {{- include "dnsfloor.labels" . | nindent 4 }}
description: For dnsfloor's pods, which outlast workloads, displace none, and give way to critical pods such as those of DNS.
value: 1000000000
preemptionPolicy: Never
{{- end }}
