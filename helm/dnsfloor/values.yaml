# The image that "make image" built, under the name that you pushed it to. It has no default,
# since the project has no registry.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The manifest, as YAML or as the text of a file (--set-file manifest=dns.yaml).
# dns.deployment is coredns unless it is set, and dns.namespace is the release's.
manifest:

# The matchLabels of the DNS Deployment's selector. Unset, it is k8s-app: kube-dns.
selector:

# Lets DNS fall to this floor where the rules for lowering would hold it. It counts once,
# when it changes, and only if the floor then comes to just this.
allowShrinkTo: 0

# The most to which the pods' account may raise DNS. It is at least the policy's min and max.
maxReplicas: 100

# dnsfloor's own pods. Failover needs them on at least two Nodes.
replicas: 3
logLevel: info
# Unset, it is a class of the release's own, which is high and preempts no pod.
priorityClassName: ""
resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 256Mi}
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule, operator: Exists}
  # A dead Node's pod has no vote, so it is replaced sooner than in five minutes.
  - {key: node.kubernetes.io/unreachable, effect: NoExecute, operator: Exists, tolerationSeconds: 60}
  - {key: node.kubernetes.io/not-ready, effect: NoExecute, operator: Exists, tolerationSeconds: 60}
podLabels: {}
podAnnotations: {}
