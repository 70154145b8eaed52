package harness

// Every control plane of the tests starts from these flags, on loopback or in
// the lab. The files that they name are those of [Sandbox.NewAuthority].

// EtcdFlags returns the flags of one member of etcd, apart from who its peers are.
func EtcdFlags(dataDir, clientURL, peerURL string) []string {
	return []string{
		"--data-dir=" + dataDir,
		"--log-level=error",
		"--listen-client-urls=" + clientURL,
		"--advertise-client-urls=" + clientURL,
		"--listen-peer-urls=" + peerURL,
		"--initial-advertise-peer-urls=" + peerURL,
	}
}

// APIServerFlags returns the flags of an API server with RBAC and service accounts.
func APIServerFlags(ip, etcdURL, serviceRange string) []string {
	return []string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=" + ip,
		"--advertise-address=" + ip,
		"--service-cluster-ip-range=" + serviceRange,
		"--tls-cert-file=apiserver.crt",
		"--tls-private-key-file=apiserver.key",
		"--client-ca-file=ca.crt",
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=service-account.key",
		"--service-account-signing-key-file=service-account.key",
	}
}

// ControllerManagerFlags returns the flags of a controller manager that issues tokens and serves nothing.
func ControllerManagerFlags() []string {
	return []string{"--service-account-private-key-file=service-account.key", "--root-ca-file=ca.crt", "--secure-port=0"}
}

// SchedulerFlags returns the flags of a sole scheduler that serves nothing.
func SchedulerFlags() []string { return []string{"--leader-elect=false", "--secure-port=0"} }
