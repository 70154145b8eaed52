package harness

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// EtcdSnapshot is a backup of all that a control plane stores.
type EtcdSnapshot struct{ dir string }

// SnapshotEtcd backs etcd up. Requests wait for the moment that it takes.
func (cp *ControlPlane) SnapshotEtcd(ctx context.Context) (EtcdSnapshot, error) {
	dir, err := os.MkdirTemp(cp.Sandbox.Dir, "etcd-snapshot-")
	if err == nil {
		etcd := cp.etcdProcess()
		etcd.Freeze()
		defer etcd.Thaw()
		err = cp.copyFolder(ctx, "etcd", dir)
	}
	if err != nil {
		return EtcdSnapshot{}, fmt.Errorf("cannot back etcd up: %w", err)
	}
	return EtcdSnapshot{dir}, nil
}

// RestoreEtcd takes etcd back to a snapshot, so that resource versions go back
// too, and waits until it serves. It restarts nothing else: an API server that
// runs on keeps its caches, and answers lists and watches from them.
func (cp *ControlPlane) RestoreEtcd(ctx context.Context, snapshot EtcdSnapshot) error {
	etcd := cp.etcdProcess()
	etcd.Kill()
	if err := errors.Join(os.RemoveAll(filepath.Join(cp.Sandbox.Dir, "etcd")), cp.copyFolder(ctx, snapshot.dir, "etcd")); err != nil {
		return fmt.Errorf("cannot restore etcd: %w", err)
	}
	etcd, err := cp.start(ctx, "etcd", "etcd", etcd.cmd.Args[1:])
	if err != nil {
		return err
	}
	return etcd.await(ctx, func(ctx context.Context) error {
		for _, server := range cp.APIServers {
			select {
			case <-server.Exited():
				continue
			default:
			}
			if err := server.reachesEtcd(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// RestartControllers restarts the controller manager, the scheduler and kwok,
// whichever of them run. After a restore of etcd they are blind until then.
func (cp *ControlPlane) RestartControllers(ctx context.Context) error {
	for _, name := range []string{"kube-controller-manager", "kube-scheduler", "kwok"} {
		if process := cp.Sandbox.latest(name); process != nil {
			process.Kill()
			flags := process.cmd.Args[1:]
			if name == "kwok" {
				last, err := cp.lastPodAddress(ctx)
				if err != nil {
					return err
				}
				flags = append(kwokFlags(last), "--kubeconfig="+cp.kubeconfig)
			}
			if _, err := cp.start(ctx, name, name, flags); err != nil {
				return err
			}
		}
	}
	return nil
}

// lastPodAddress returns the highest that kwok gave to a pod that still exists.
func (cp *ControlPlane) lastPodAddress(ctx context.Context) (netip.Addr, error) {
	pods, err := cp.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return netip.Addr{}, err
	}
	last := cp.Sandbox.podsStart()
	for _, pod := range pods.Items {
		if address, err := netip.ParseAddr(pod.Status.PodIP); err == nil && netip.PrefixFrom(last, 17).Contains(address) && last.Less(address) {
			last = address
		}
	}
	return last, nil
}

// reachesEtcd gets one object, which no cache ever answers for.
func (a *APIServer) reachesEtcd(ctx context.Context) error {
	config := rest.CopyConfig(a.plane.Config)
	config.Host = a.URL()
	client, err := kubernetes.NewForConfig(config)
	if err == nil {
		_, err = client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	}
	return err
}

func (cp *ControlPlane) etcdProcess() *Process { return cp.Sandbox.latest("etcd") }

// copyFolder keeps the copy small: most of etcd's log is space that it has set aside.
func (cp *ControlPlane) copyFolder(ctx context.Context, from, to string) error {
	return Succeeded(cp.Sandbox.Exec(ctx, "cp", Command{Args: []string{"--archive", "--sparse=always", "--no-target-directory", from, to}}))
}

// latest returns the last process that was started under a name, or nil.
func (s *Sandbox) latest(name string) *Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, process := range slices.Backward(s.processes) {
		if process.name == name {
			return process
		}
	}
	return nil
}
