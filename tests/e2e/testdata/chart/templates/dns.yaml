apiVersion: apps/v1
kind: Deployment
metadata:
  name: coredns
  labels: {k8s-app: coredns}
  annotations: {{ toJson .Values.deployment.annotations }}
spec:
  {{- if or .Values.alwaysNameReplicas (not (or .Values.hpa.enabled .Values.autoscaler.enabled)) }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  selector:
    matchLabels: {k8s-app: coredns}
  template:
    metadata:
      labels: {k8s-app: coredns}
    spec:
      nodeSelector: {{ toJson .Values.nodeSelector }}
      containers:
        - name: coredns
          image: coredns:{{ .Values.image.tag }}
          resources:
            requests: {cpu: 100m}
