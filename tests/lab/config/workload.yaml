# An application of one pod, which does nothing.
apiVersion: v1
kind: Service
metadata: {name: app-{{.Index}}, namespace: default}
spec:
  {{- if .Headless}}
  clusterIP: None
  {{- end}}
  selector: {app: app-{{.Index}}}
  ports: [{port: 80}]
---
apiVersion: v1
kind: Pod
metadata:
  name: app-{{.Index}}
  namespace: default
  labels: {app: app-{{.Index}}}
spec:
  terminationGracePeriodSeconds: 0
  containers: [{name: app, image: "lab.invalid/busybox:lab", imagePullPolicy: Never}]
