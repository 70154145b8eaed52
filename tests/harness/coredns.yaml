apiVersion: apps/v1
kind: Deployment
metadata:
  name: coredns
  labels: {k8s-app: kube-dns}
spec:
  replicas: 1
  selector:
    matchLabels: {k8s-app: kube-dns}
  template:
    metadata:
      labels: {k8s-app: kube-dns}
    spec:
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {k8s-app: kube-dns}
      containers:
        - name: coredns
          image: coredns:1.12.1
          ports:
            - {name: dns, containerPort: 20053, protocol: UDP}
            - {name: dns-tcp, containerPort: 20053, protocol: TCP}
          resources:
            requests: {cpu: 100m, memory: 70Mi}
