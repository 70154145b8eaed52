package daemon

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
	"github.com/dnsfloor/dnsfloor/internal/server"
)

func (d *daemon) listNodes(r *http.Request, _ api.Nothing) ([]api.Node, error) {
	asked := r.URL.Query().Get("role")
	wanted, err := manifest.ParseRoles([]string{asked})
	if err != nil && asked != "" {
		return nil, server.BadRequest(err)
	}
	in, err := d.cluster.Read(r.Context())
	if err != nil {
		return nil, err
	}
	nodes := []api.Node{}
	for _, node := range in.Record() {
		if asked == "" || nodeOf(node).HasAny(wanted) {
			nodes = append(nodes, nodeOf(node))
		}
	}
	return nodes, nil
}

func (d *daemon) setNode(r *http.Request, asked api.Node) (api.Node, error) {
	name, err := manifest.ParseName(r.PathValue("name"))
	if err != nil {
		return api.Node{}, server.BadRequest(err)
	}
	roles, err := checkRoles(asked.Roles)
	if err != nil {
		return api.Node{}, err
	}
	var node intent.Node
	_, err = d.cluster.Update(r.Context(), d.controller.Operator(), "node set", func(in intent.Intent) (intent.Intent, error) {
		in, err := in.WithNode(name, roles)
		if err == nil {
			node, err = in.Find(name)
		}
		return in, server.BadRequest(err)
	})
	return nodeOf(node), err
}

func (d *daemon) removeNode(r *http.Request, _ api.Nothing) (api.Removed, error) {
	name := strings.ToLower(r.PathValue("name"))
	var removed api.Removed
	_, err := d.cluster.Update(r.Context(), d.controller.Operator(), "node remove", func(in intent.Intent) (intent.Intent, error) {
		node, err := intent.Intent{Nodes: in.Record()}.Find(name)
		switch {
		case err != nil:
			return in, server.BadRequest(fmt.Errorf("cannot remove the node: %w", err))
		case node.Source == intent.FromMember:
			return in, server.Conflict(`cannot remove node %q: it is a member; run "dnsfloor cluster remove %[1]s"`, node.Name)
		}
		removed = api.Removed{Name: node.Name, InManifest: in.ManifestNames(node.Name)}
		return in.WithoutNode(node.Name), nil
	})
	return removed, err
}

// checkRoles refuses unknown roles, and puts the others in their one spelling and order.
func checkRoles(roles []manifest.Role) ([]manifest.Role, error) {
	checked, err := manifest.ParseRoles([]string{manifest.JoinRoles(roles)})
	return checked, server.BadRequest(err)
}

func nodeOf(node intent.Node) api.Node {
	return api.Node{Name: node.Name, Roles: append([]manifest.Role{}, node.Roles...), Source: node.Source}
}
