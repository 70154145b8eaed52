package manifest

// Role is what a node does in a Sunbeam deployment. Only Control counts towards the floor.
type Role string

// Sunbeam's roles.
const (
	Control          Role = "control"
	Compute          Role = "compute"
	Storage          Role = "storage"
	Network          Role = "network"
	RegionController Role = "region_controller"
)
