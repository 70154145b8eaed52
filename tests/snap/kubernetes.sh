# shellcheck shell=bash
# The least of Kubernetes that dnsfloor can size: it has one Node with no kubelet, and starts no pods.

server=https://127.0.0.1:6443
admin_token=administrator
hpas=/apis/autoscaling/v2/namespaces/kube-system/horizontalpodautoscalers

# api PATH [CURL-FLAG...]
api() {
	curl --fail --silent --show-error --cacert /payload/kubernetes.crt \
		--header "Authorization: Bearer $admin_token" "${@:2}" "$server$1"
}

create() { api "$1" --header 'Content-Type: application/yaml' --data-binary @- >/dev/null; }

start_kubernetes() {
	echo "$admin_token,admin,admin,system:masters" >/run/tokens.csv
	mkdir -p /etc/kubernetes
	cat >/etc/kubernetes/admin.conf <<-YAML
		apiVersion: v1
		kind: Config
		current-context: admin
		contexts: [{name: admin, context: {cluster: guest, user: admin}}]
		clusters: [{name: guest, cluster: {server: "$server", certificate-authority-data: $(base64 -w 0 /payload/kubernetes.crt)}}]
		users: [{name: admin, user: {token: $admin_token}}]
	YAML
	systemd-run --quiet --unit etcd /payload/etcd --data-dir=/run/etcd --unsafe-no-fsync --log-level=error
	systemd-run --quiet --unit kube-apiserver --property Restart=always --working-directory /payload /payload/kube-apiserver \
		--etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
		--endpoint-reconciler-type=none --service-cluster-ip-range=127.11.0.0/16 \
		--tls-cert-file=kubernetes.crt --tls-private-key-file=kubernetes.key \
		--token-auth-file=/run/tokens.csv --authorization-mode=RBAC --service-account-issuer=https://kubernetes.default.svc \
		--service-account-key-file=kubernetes.crt --service-account-signing-key-file=kubernetes.key \
		--enable-priority-and-fairness=false --disable-admission-plugins=TaintNodesByCondition
	eventually api /readyz
	systemd-run --quiet --unit kube-controller-manager --property Restart=always --working-directory /payload \
		/payload/kube-controller-manager --kubeconfig=/etc/kubernetes/admin.conf --controllers=serviceaccount-token \
		--service-account-private-key-file=kubernetes.key --root-ca-file=kubernetes.crt --leader-elect=false --secure-port=0

	# dnsfloor lowers nothing while no Node can host DNS.
	create /api/v1/nodes <<-YAML
		metadata: {name: worker, labels: {kubernetes.io/os: linux}}
		status:
		  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
		  conditions: [{type: Ready, status: "True"}]
	YAML
	create /apis/apps/v1/namespaces/kube-system/deployments </payload/coredns.yaml
	create "$hpas" <<-YAML
		metadata: {name: dns}
		spec:
		  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: coredns}
		  maxReplicas: 10
	YAML
}

minimum_is() { [[ $(api "$hpas/dns" | jq .spec.minReplicas) == "$1" ]]; }

set_minimum() {
	api "$hpas/dns" --request PATCH --header 'Content-Type: application/merge-patch+json' \
		--data "{\"spec\": {\"minReplicas\": $1}}" >/dev/null
}
