{{- if ne .Values.hpa.enabled .Values.autoscaler.enabled }}
{{- if .Values.hpa.enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: from-the-chart
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: coredns}
  minReplicas: {{ .Values.hpa.minReplicas }}
  maxReplicas: {{ .Values.hpa.maxReplicas }}
{{- else }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: from-the-chart-autoscaler
spec:
  selector:
    matchLabels: {app: autoscaler}
  template:
    metadata:
      labels: {app: autoscaler}
    spec:
      nodeSelector: {{ toJson .Values.nodeSelector }}
      containers:
        - name: autoscaler
          image: cluster-proportional-autoscaler
          command: [/cluster-proportional-autoscaler, --namespace={{ .Release.Namespace }}, --configmap=sizes, --target=Deployment/coredns]
{{- end }}
{{- end }}
