apiVersion: apps/v1
kind: Deployment
metadata:
  name: coredns
  labels: {k8s-app: coredns}
spec:
  {{- if not .Values.hpa }}
  replicas: 1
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
          image: coredns:{{ .Values.tag }}
          resources:
            requests: {cpu: 100m}
{{- if .Values.hpa }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: from-the-chart
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: coredns}
  minReplicas: 1
  maxReplicas: 2
{{- end }}
