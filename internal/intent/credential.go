package intent

// Connection describes the daemon's account in Kubernetes, and holds no secret.
type Connection struct {
	Target Target `json:"target"`
	Server string `json:"server"`
	// Account is the service account's name, in the target's namespace.
	Account string `json:"account"`
	// Secret names the Secret whose deletion revokes the token.
	Secret string `json:"secret"`
	// AutoscalerNamespaces are the other namespaces where a cluster-proportional-autoscaler for the target was found.
	AutoscalerNamespaces []string `json:"autoscaler_namespaces,omitempty"`
	// MutatingPolicy is set when connect installed the admission policy that holds others' writes at the floor.
	MutatingPolicy bool `json:"mutating_policy,omitempty"`
	// KubernetesUID is that of the namespace kube-system, and tells one Kubernetes cluster from another. The first release stored none.
	KubernetesUID string `json:"kubernetes_uid,omitempty"`
	// MaxReplicas is the most to which the account may raise a count. Zero, as the first release stored, means no limit.
	MaxReplicas int `json:"max_replicas,omitempty"`
	// Rival held the target when an administrator made the credential. It is the only one that the credential may take over from.
	Rival Claim `json:"rival,omitzero"`
}

// Credential lets the daemon size one target.
type Credential struct {
	Connection
	// OtherServers are the API servers that Kubernetes listed when the credential was made.
	OtherServers  []string `json:"other_servers,omitempty"`
	TLSServerName string   `json:"tls_server_name,omitempty"`
	CA            []byte   `json:"ca,omitempty"`
	Token         string   `json:"token"`
}
