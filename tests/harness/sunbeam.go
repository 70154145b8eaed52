package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// ListedNode is a machine in a ListServer's list, with Sunbeam's roles.
type ListedNode struct {
	Name  string
	Roles []string
}

// ControlNodes returns a control node for each name.
func ControlNodes(names ...string) []ListedNode {
	nodes := make([]ListedNode, len(names))
	for i, name := range names {
		nodes[i] = ListedNode{Name: name, Roles: []string{"control"}}
	}
	return nodes
}

// ListServer stands in for the daemon of Sunbeam or of Canonical Kubernetes: it serves their list of nodes on a unix socket.
type ListServer struct {
	Socket string
	server *http.Server

	mu      sync.Mutex
	nodes   []ListedNode
	config  map[string]string
	failure string
}

// StartSunbeam serves Sunbeam's GET /1.0/nodes at a path, whose folder it makes.
func StartSunbeam(ctx context.Context, socket string, nodes ...ListedNode) (*ListServer, error) {
	return startListServer(ctx, socket, "/1.0/nodes", nodes, func(nodes []ListedNode) any {
		list := []map[string]any{}
		for id, node := range nodes {
			list = append(list, map[string]any{"name": node.Name, "role": node.Roles, "machineid": id, "systemid": "", "arch": "amd64", "is_dpu": false})
		}
		return list
	})
}

// StartK8sd serves Canonical Kubernetes' GET /1.0/k8sd/cluster, which lists only the control nodes.
func StartK8sd(ctx context.Context, socket string, nodes ...ListedNode) (*ListServer, error) {
	return startListServer(ctx, socket, "/1.0/k8sd/cluster", nodes, func(nodes []ListedNode) any {
		var members []map[string]string
		for id, node := range nodes {
			if slices.Contains(node.Roles, "control") {
				members = append(members, map[string]string{
					"name": node.Name, "address": fmt.Sprintf("127.0.0.%d:6400", id+1), "cluster-role": "control-plane", "datastore-role": "voter",
				})
			}
		}
		return map[string]any{"status": map[string]any{"ready": true, "members": members, "datastore": map[string]string{"type": "etcd"}}}
	})
}

func startListServer(ctx context.Context, socket, route string, nodes []ListedNode, metadata func([]ListedNode) any) (*ListServer, error) {
	if err := os.MkdirAll(filepath.Dir(socket), 0o750); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	s := &ListServer{Socket: socket, nodes: nodes, config: map[string]string{}}
	s.server = &http.Server{ReadHeaderTimeout: Patience, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case r.Method == http.MethodGet && s.config[r.URL.Path] != "":
			writeEnvelope(w, http.StatusOK, "", s.config[r.URL.Path])
		case r.Method != http.MethodGet || r.URL.Path != route:
			writeEnvelope(w, http.StatusNotFound, "not found", nil)
		case s.failure != "":
			writeEnvelope(w, http.StatusServiceUnavailable, s.failure, nil)
		default:
			writeEnvelope(w, http.StatusOK, "", metadata(s.nodes))
		}
	})}
	go func() { _ = s.server.Serve(listener) }() // It ends with Close.
	return s, nil
}

func writeEnvelope(w http.ResponseWriter, code int, failure string, metadata any) {
	envelope := map[string]any{"type": "sync", "status": "Success", "status_code": code, "operation": "", "error_code": 0, "error": "", "metadata": metadata}
	if failure != "" {
		envelope = map[string]any{"type": "error", "status": "", "status_code": 0, "operation": "", "error_code": code, "error": failure, "metadata": nil}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(envelope) // It fails only if the client has gone.
}

// SetNodes replaces the list, and ends a failure.
func (s *ListServer) SetNodes(nodes ...ListedNode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nodes, s.failure = nodes, ""
}

// SetConfig stores a value that Sunbeam's GET /1.0/config/KEY answers with.
func (s *ListServer) SetConfig(key, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.config["/1.0/config/"+key] = value
}

// Fail answers with an error until the next SetNodes, as a daemon whose database is down does.
func (s *ListServer) Fail(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = message
}

// Close stops the server and removes its socket.
func (s *ListServer) Close() error {
	if err := s.server.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}
