package harness

// ControllerManager returns the one that was last started. Freeze only that of a private control plane.
func (cp *ControlPlane) ControllerManager() *Process {
	return cp.Sandbox.latest("kube-controller-manager")
}
