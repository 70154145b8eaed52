package plan

// LeftOut is a Kubernetes Node that the floor does not count.
type LeftOut struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}
