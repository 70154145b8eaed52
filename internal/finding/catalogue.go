package finding

const (
	// Upgrade is what restores all that a Helm release has made.
	Upgrade     = `run "helm upgrade" with the chart of this version`
	allowShrink = "set the value allowShrinkTo to the new floor"
	openWay     = "open any port that the message names, and run an API server on a second node. Until then a dead node can cost queries for most of a minute"
)

// DNS is at risk while any of these holds.
var (
	NotConnected = Critical.add("not-connected", Entry{
		Meaning: "the members have no credential for Kubernetes",
		Remedy:  `run "dnsfloor connect" or "dnsfloor deploy"`,
		InPod:   "see the pod's log",
	})
	KubernetesUnreachable = Critical.add("kubernetes-unreachable", Entry{
		Meaning: "this member reaches no API server, may not watch what it needs, or is answered from [a cache that etcd contradicts](../explanation/kubernetes-in-trouble.md#etcd-is-restored)",
		Remedy:  `check the API server; if it has moved or the account is gone, run "dnsfloor connect"`,
		InPod:   "check the API server, and that no network policy keeps the pod from it; if the account is gone, " + Upgrade,
	})
	TargetMissing = Critical.add("target-missing", Entry{
		Meaning: "the DNS Deployment does not exist. If a DaemonSet runs pods with DNS's labels, the message names it: dnsfloor works only on a Deployment",
		Remedy:  `bring it back, or run "dnsfloor release" and deploy with the new dns.deployment`,
		InPod:   "bring it back, or name the right Deployment in the value deployment",
	})
	NoReadyReplica = Critical.add("no-ready-replica", Entry{
		Meaning: "no DNS pod is ready",
		Remedy:  `run "kubectl describe" on the pod that the message names`,
	})
	BelowFloor = Critical.add("below-floor", Entry{
		Meaning: "`minReplicas` or the replicas are below the floor",
		Remedy:  `see the other findings for what stops dnsfloor, or run "dnsfloor resize"`,
		InPod:   "see the other findings for what stops dnsfloor",
	})
	SinglePointOfFailure = Critical.add("single-point-of-failure", Entry{
		Meaning: "every ready pod is on one Node, though another can host DNS",
		Remedy:  "keep the floor at 2 or more and rebalance on",
	})
	SeveralHPAs = Critical.add("several-hpas", Entry{
		Meaning: "two HPAs scale the Deployment, so Kubernetes runs neither; nothing is written, unless `sizing` is off",
		Remedy:  "delete all but one",
	})
	RecordDiverged = Critical.add("record-diverged", Entry{
		Meaning: "members hold records of which neither descends from the other. Both are kept, and the higher floor is held",
		Remedy:  `compare "dnsfloor node list" and "dnsfloor manifest show" on the members, run "dnsfloor cluster recover" on one that is right, and join the others to it`,
	})
	AccountUnconfined = Critical.add("account-unconfined", Entry{
		Meaning: "the admission policy that narrows dnsfloor's account is not in force",
		Remedy:  `run "dnsfloor connect", which restores the policy and replaces the token`,
		InPod:   Upgrade + ", which restores the policy, and then restart the pods, which ends their tokens",
	})
	DNSFailing = Critical.add("dns-failing", Entry{
		Meaning: "clients [get wrong answers or none](../explanation/health.md#verdicts): from a pod in service, or through the Service on a member's node. Or the Service is missing, is empty or has moved",
		Remedy:  `run "dnsfloor check", which names the cause`,
	})
	CorefileRejected = Critical.add("corefile-rejected", Entry{
		Meaning: "[a pod's counters](../explanation/health.md#the-pods-counters) show that the Corefile did not load, so no new pod can start. No pod is deleted meanwhile",
		Remedy:  `correct it before any pod restarts: "kubectl logs" on a DNS pod says what is wrong, and the pods load the new one within two minutes`,
	})
)

// These call for attention.
var (
	NotManaged = Warning.add("not-managed", Entry{
		Meaning: "there has been no `deploy` or `resize`, or DNS was released",
		Remedy:  `run "dnsfloor deploy" or "dnsfloor resize"`,
		InPod:   "the pod is starting; if this lasts, see its log",
	})
	Paused = Warning.add("paused", Entry{
		Meaning: "nothing is written to DNS, but to put back an endpoint that dnsfloor took out. The message says what dnsfloor [would do](../how-to/try-it-paused.md)",
		Remedy:  `run "dnsfloor resume"`,
	})
	HeldByAutoscaler = Warning.add("held-by-autoscaler", Entry{
		Meaning: "cluster-proportional-autoscaler runs on the target, so the count is left to it. All else goes on",
		Remedy:  `carry its settings over with "dnsfloor manifest import", then deploy with --take-over and stop it; or leave it the count with "sizing: false"`,
		InPod:   "stop it, or set the value manifest.sizing to false",
	})
	HeldByOtherCluster = Warning.add("held-by-other-cluster", Entry{
		Meaning: "another dnsfloor cluster manages the target; nothing is written",
		Remedy:  `run "dnsfloor release" there, or take DNS over with "dnsfloor deploy --take-over" and an administrator's kubeconfig`,
		InPod:   "uninstall the other Helm release, or have the machines that manage DNS release it; if it is gone, remove the annotation dnsfloor.github.io/memory from the Deployment and its HPA",
	})
	MemberBehind = Warning.add("member-behind", Entry{
		Meaning: "Kubernetes was written from a newer record than this member has, so it leaves the work to others",
		Remedy:  `let it reach the other members, or join it again after a recovery; if no member knows more, run "dnsfloor deploy --take-over" with an administrator's kubeconfig`,
		InPod:   "the pods catch up within a minute",
	})
	NoQuorum = Warning.add("no-quorum", Entry{
		Meaning: "the floor is held, but is not lowered, no pod is evicted, and the record cannot change",
		Remedy:  `bring the members back or, if they are lost, run "dnsfloor cluster recover"`,
	})
	MemberUnreachable = Warning.add("member-unreachable", Entry{
		Meaning: "a member does not answer",
		Remedy:  `start it or, if it is gone for good, run "dnsfloor cluster remove" with its name`,
		InPod:   "see that the pod and its Node run, and that no network policy keeps dnsfloor's pods from each other",
	})
	MemberTrouble = Warning.add("member-trouble", Entry{
		Meaning: "this member cannot listen, run its database or save its copy of the record",
		Remedy:  "see that its address is this machine's and its port is free, and that the disk of its state directory has room and can be written",
	})
	NoActingMember = Warning.add("no-acting-member", Entry{
		Meaning: "nobody holds the Lease. If it [cannot be had](../explanation/kubernetes-in-trouble.md#the-lease-cannot-be-had), the message says why",
		Remedy:  `check the API server; if the account's rights are gone, run "dnsfloor connect"`,
		InPod:   "check the API server; if the account's rights are gone, " + Upgrade,
	})
	WriteFailed = Warning.add("write-failed", Entry{
		Meaning: "this member's last write to Kubernetes failed. Only the acting member shows it",
		Remedy:  `dnsfloor keeps trying; if its rights are gone, run "dnsfloor connect"`,
		InPod:   "dnsfloor keeps trying; if its rights are gone, " + Upgrade,
	})
	FightingWriter = Warning.add("fighting-writer", Entry{
		Meaning: "someone has undone dnsfloor's write three times with no quiet quarter of an hour. [A rule ends it](../how-to/live-with-helm-argo-cd-and-flux.md)",
		Remedy:  "have that writer leave the count alone",
	})
	ReplicasNotReady = Warning.add("replicas-not-ready", Entry{
		Meaning: "fewer pods are ready than the floor",
		Remedy:  `run "kubectl describe" on the pod that the message names`,
	})
	NoCPURequest = Warning.add("no-cpu-request", Entry{
		Meaning: "`via: hpa` cannot create an HPA, as a container requests no CPU. Commands refuse; the loop holds the replicas",
		Remedy:  "give it a CPU request, or set dns.via to auto",
	})
	LadderOutgrown = Warning.add("ladder-outgrown", Entry{
		Meaning: "the cluster is far beyond a ladder's last rung",
		Remedy:  "add rungs to the ladder, or use per-replica",
	})
	NoNodesCounted = Warning.add("no-nodes-counted", Entry{
		Meaning: "`node-selector` matches no Node. `deploy` refuses it, and nothing is lowered",
		Remedy:  "correct policy.node-selector in the manifest or, if you mean it, deploy with --allow-shrink",
		InPod:   "correct manifest.policy.node-selector or, if you mean it, " + allowShrink,
	})
	ControlCountMismatch = Warning.add("control-count-mismatch", Entry{
		Meaning: "the record and Kubernetes' control-plane labels give different counts",
		Remedy:  `compare "dnsfloor node list" with "kubectl get nodes", and correct the record with "dnsfloor node set" or "dnsfloor node remove"`,
		InPod:   `compare the value manifest.nodes with "kubectl get nodes", and correct or remove it`,
	})
	SeveralBudgets = Warning.add("several-budgets", Entry{
		Meaning: "two PodDisruptionBudgets, neither dnsfloor's, select the pods, so none can be evicted",
		Remedy:  "delete all but one",
	})
	RebalanceBlocked = Warning.add("rebalance-blocked", Entry{
		Meaning: "a zone or a Node has most of the pods, and none may be moved: no replica may be added, the emptier Node is avoided, or a budget or trouble in the cluster forbids it",
		Remedy:  "let DNS have one more replica, or delete one of the crowded pods yourself",
	})
	RebalanceStopped = Warning.add("rebalance-stopped", Entry{
		Meaning: "the last new pod stood no better, so the next attempt waits",
		Remedy:  "see whether the other Nodes have room",
	})
	SingleZone = Warning.add("single-zone", Entry{
		Meaning: "every ready pod is in one zone, though another could take one",
		Remedy:  "keep rebalance on, and let the Deployment spread over zones",
	})
	MemberUnmatched = Warning.add("member-unmatched", Entry{
		Meaning: "failover cannot tell which Node a member runs on, and may count on its vote when that Node dies",
		Remedy:  "let it join again with its Node's full name as --name, or with its Node's address as --address",
	})
	RolloutBlocked = Warning.add("rollout-blocked", Entry{
		Meaning: "only one pod fits a Node, every Node has one, and dnsfloor cannot evict an old pod to make room",
		Remedy:  `add a Node or, if there are fewer Nodes for good, run "dnsfloor resize --allow-shrink"`,
		InPod:   "add a Node or, if there are fewer Nodes for good, " + allowShrink,
	})
	FloorCapped = Warning.add("floor-capped", Entry{
		Meaning: "the policy asks for more pods than the Nodes should carry, so the rise stopped at a ceiling",
		Remedy:  "correct the policy or, if you mean it, set policy.max",
	})
	ShrinkHeld = Warning.add("shrink-held", Entry{
		Meaning: "DNS would follow the floor down, but [the cluster is in trouble](../explanation/sizing.md#the-rules-for-lowering)",
		Remedy:  `wait: DNS follows by itself once that is over. To lower it now, run "dnsfloor resize --allow-shrink", or deploy with that flag`,
		InPod:   "wait: DNS follows by itself once that is over. To lower it now, " + allowShrink,
	})
	InstallerResets = Warning.add("installer-resets", Entry{
		Meaning: "an installer had set the count that `deploy` or `resize` has raised, and no admission policy stops it from doing so again. Only that command shows it, with [the setting](../how-to/live-with-helm-argo-cd-and-flux.md)",
		Remedy:  "have the installer leave the count alone",
	})
	AccountOutdated = Warning.add("account-outdated", Entry{
		Meaning: "dnsfloor's account lacks something that this version would give it. The floor is still held",
		Remedy:  `run "dnsfloor connect"`,
		InPod:   Upgrade + ` (or give "helm template" the cluster's --api-versions); for more replicas, raise the value maxReplicas`,
	})
	CredentialExposed = Warning.add("credential-exposed", Entry{
		Meaning: "a machine that was removed, or left behind by a recovery, still holds a valid token",
		Remedy:  `run "dnsfloor connect" to replace the token`,
	})
	DNSDegraded = Warning.add("dns-degraded", Entry{
		Meaning: "answers are slow or a few are lost, only TCP or kept sockets fail, or [a question](../explanation/health.md#the-questions) fails that has never worked",
		Remedy:  `run "dnsfloor check", which names the cause`,
	})
	DNSUnverified = Warning.add("dns-unverified", Entry{
		Meaning: "a ready pod has not been seen to answer",
		Remedy:  "let the members reach the pods, or set dns.domain",
	})
	FailoverUnarmed = Warning.add("failover-unarmed", Entry{
		Meaning: "failover is on, but the loss of some node would not be [covered in full](../explanation/failover.md#armed)",
		Remedy:  `start any member that is down, and join one on another node with "dnsfloor cluster add" if there are fewer than three; ` + openWay,
		InPod:   "see that dnsfloor has a running pod on each of three nodes; " + openWay,
	})
	FaultyNode = Warning.add("faulty-node", Entry{
		Meaning: "a new pod failed on a Node, though new pods do well elsewhere",
		Remedy:  `cordon that Node, look at its network, firewall and resolver, and then run "dnsfloor resume"`,
	})
	ReplaceBlocked = Warning.add("replace-blocked", Entry{
		Meaning: "a pod is an outlier or a dead node's, and [cannot be replaced](../explanation/replacing.md#when-an-attempt-fails) now",
		Remedy:  "if DNS can do without the pod until another is ready, delete it yourself",
	})
	HPAAtMaximum = Warning.add("hpa-at-maximum", Entry{
		Meaning: "the HPA has wanted more than its maximum for an hour, or the floor has left it no room",
		Remedy:  "raise the maximum, in the HPA's owner if it has one",
	})
	ManifestRefused = Warning.add("manifest-refused", Entry{
		Meaning: "the manifest in a [Helm release](../how-to/install-with-helm.md#change-the-manifest) is malformed, or `deploy` would refuse it. Helm has failed, and the last good one holds",
		Remedy:  "correct the chart's values",
	})
	OutOfMemory = Warning.add("out-of-memory", Entry{
		Meaning: "a DNS container was killed for memory in the last day",
		Remedy:  "give it more memory",
	})
)

// These are for information.
var (
	HigherFloor = Info.add("higher-floor", Entry{
		Meaning: "someone else set a higher count, and DNS stays at it",
		Remedy:  `raise policy.min to keep it, or run "dnsfloor resize --allow-shrink"`,
		InPod:   "raise manifest.policy.min to keep it, or " + allowShrink,
	})
	ShrinkPending = Info.add("shrink-pending", Entry{
		Meaning: "the floor has fallen, and DNS follows it after `shrink-delay`",
		Remedy:  `wait, or run "dnsfloor resize"`,
		InPod:   "wait, or " + allowShrink,
	})
	ResizeNeeded = Info.add("resize-needed", Entry{
		Meaning: "`follow` is off, and the floor would be different now",
		Remedy:  `run "dnsfloor resize"`,
		InPod:   "set manifest.follow to true, or change the manifest, which sizes DNS again",
	})
	SingleHost = Info.add("single-host", Entry{
		Meaning: "only one Node can host DNS",
		Remedy:  "add a Node that the DNS pods can run on",
	})
)
