package intent

// DNSSelector selects what is labelled as cluster DNS.
const DNSSelector = "k8s-app in (coredns,kube-dns)"

// IsDNS reports whether DNSSelector matches.
func IsDNS(labels map[string]string) bool {
	return labels["k8s-app"] == "coredns" || labels["k8s-app"] == "kube-dns"
}
