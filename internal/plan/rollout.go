package plan

// Rollout says how far the pods are from the replica count.
type Rollout struct {
	Replicas int `json:"replicas"`
	Ready    int `json:"ready"`
	// Unschedulable counts the replicas that no Node has room for. They are not waited for.
	Unschedulable int `json:"unschedulable"`
	// Done is set when every replica that can be scheduled is ready.
	Done bool `json:"done"`
	// Waiting says what is not ready, and why.
	Waiting string `json:"waiting,omitempty"`
}
