# cluster-proportional-autoscaler, with a replica of DNS for each node.
apiVersion: v1
kind: ServiceAccount
metadata: {name: dns-autoscaler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: dns-autoscaler}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create]}
  - {apiGroups: [apps], resources: [deployments/scale], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: dns-autoscaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: dns-autoscaler}
subjects: [{kind: ServiceAccount, name: dns-autoscaler, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dns-autoscaler, namespace: kube-system}
spec:
  selector:
    matchLabels: {k8s-app: dns-autoscaler}
  template:
    metadata:
      labels: {k8s-app: dns-autoscaler}
    spec:
      serviceAccountName: dns-autoscaler
      nodeSelector: {kubernetes.io/hostname: node3}
      containers:
        - name: autoscaler
          image: lab.invalid/cluster-proportional-autoscaler:lab
          imagePullPolicy: Never
          args:
            - --namespace=kube-system
            - --configmap=dns-autoscaler
            - --target=deployment/coredns
            - --default-params={"linear":{"nodesPerReplica":1,"includeUnschedulableNodes":true}}
            - --poll-period-seconds=2
            - --logtostderr
