# What kwok does in place of a kubelet. It acts on a pod only while it is
# Pending, and leaves Nodes alone, so what a test sets stays set.
# On a Node called "unattended" it starts and ends no pod, as on one that has died.
# On one called "unhurried" a pod takes some seconds to start, as a real one does.
# A pod's address is kwok's, moved into 127.0.0.0/8.

# kwok starts no pod unless it has a stage for Nodes. This one has no selector, so that it is never
# compiled: kwok 0.8.0 can crash when it compiles a stage for Nodes and one for pods at once.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: node-stays}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-starts}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .status.phase, operator: In, values: [Pending]}
      - {key: '.spec.nodeName | split(".")[0]', operator: NotIn, values: [unattended]}
      - {key: ".spec.containers[0].image", operator: NotIn, values: ["coredns:missing"]}
  delay:
    durationMilliseconds: 0
    durationFrom: {expressionFrom: 'if (.spec.nodeName | startswith("unhurried")) then "5s" else "0s" end'}
  next:
    statusTemplate: |
      phase: Running
      startTime: {{ Now | Quote }}
      hostIP: {{ index (NodeIPsWith .spec.nodeName) 0 | Quote }}
      podIP: {{ regexReplaceAll "^[0-9]+" (PodIPWith .spec.nodeName false .metadata.uid .metadata.name .metadata.namespace) "127" | Quote }}
      conditions:
      - {type: Initialized, status: "True", lastTransitionTime: {{ Now | Quote }} }
      - {type: ContainersReady, status: "True", lastTransitionTime: {{ Now | Quote }} }
      - {type: Ready, status: "True", lastTransitionTime: {{ Now | Quote }} }
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        ready: true
        state: {running: {startedAt: {{ Now | Quote }} } }
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-lacks-its-image}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .status.startTime, operator: DoesNotExist}
      - {key: ".spec.containers[0].image", operator: In, values: ["coredns:missing"]}
  next:
    statusTemplate: |
      startTime: {{ Now | Quote }}
      conditions:
      - {type: Ready, status: "False", reason: ContainersNotReady, lastTransitionTime: {{ Now | Quote }} }
      containerStatuses:
      - name: {{ (index .spec.containers 0).name | Quote }}
        image: coredns:missing
        ready: false
        state: {waiting: {reason: ImagePullBackOff, message: 'Back-off pulling image "coredns:missing"'}}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-ends}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: Exists}
      - {key: '.spec.nodeName | split(".")[0]', operator: NotIn, values: [unattended]}
  next:
    delete: true
