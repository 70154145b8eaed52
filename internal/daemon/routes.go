package daemon

import (
	"net/http"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/kube/link"
	"github.com/dnsfloor/dnsfloor/internal/server"
)

// routes are those that only a member of a dqlite cluster has.
func (d *daemon) routes() *http.ServeMux {
	mux := http.NewServeMux()
	server.Handle(mux, api.PostBootstrap, d.bootstrap)
	server.Handle(mux, api.PostToken, d.invite)
	server.Handle(mux, api.PostJoin, d.join)
	server.Handle(mux, api.PostRecover, d.recoverAlone)
	server.Handle(mux, api.GetMembers, d.listMembers)
	server.Handle(mux, api.DeleteMember, d.removeMember)
	server.Handle(mux, api.GetBackup, d.createBackup)
	server.Handle(mux, api.PostRestore, d.restoreBackup)
	server.Handle(mux, api.GetNodes, d.listNodes)
	server.Handle(mux, api.PostImport, server.WithContext(d.controller.ImportNodes))
	server.Handle(mux, api.PutNode, d.setNode)
	server.Handle(mux, api.DeleteNode, d.removeNode)
	server.Handle(mux, api.PutCredential, d.connect)
	server.Handle(mux, api.DeleteCredential, d.disconnect)
	server.Handle(mux, api.GetIntent, d.showIntent)
	server.Handle(mux, api.PostDeploy, server.WithContext(d.controller.Deploy))
	server.Handle(mux, api.PostResize, server.WithContext(d.controller.Resize))
	server.Handle(mux, api.PostTakeOver, server.WithContext(d.controller.TakeOver))
	server.Handle(mux, api.PostRelease, server.WithContext(d.controller.Release))
	return mux
}

func (d *daemon) showIntent(r *http.Request, _ api.Nothing) (intent.Intent, error) {
	in, err := d.controller.RecentIntent(r.Context())
	in.Credential = nil
	return in, err
}

func (d *daemon) connect(r *http.Request, credential intent.Credential) (intent.Connection, error) {
	if err := link.Prove(r.Context(), credential); err != nil {
		return intent.Connection{}, server.BadRequest(err)
	}
	_, err := d.cluster.Update(r.Context(), d.controller.Operator(), "connect", func(in intent.Intent) (intent.Intent, error) {
		if in.Sizing != nil && in.Sizing.Target != credential.Target {
			if in.Credential != nil {
				return in, server.Conflict(`cannot connect for %s: dnsfloor manages %s; run "dnsfloor release" first`, credential.Target, in.Sizing.Target)
			}
			in.Sizing = nil // After a disconnect the old target may be gone for good, and then dnsfloor could never stop managing it.
		}
		in.Credential = &credential
		return in, nil
	})
	return credential.Connection, err
}

func (d *daemon) disconnect(r *http.Request, _ api.Nothing) (api.Nothing, error) {
	_, err := d.cluster.Update(r.Context(), d.controller.Operator(), "disconnect", func(in intent.Intent) (intent.Intent, error) {
		in.Credential = nil
		return in, nil
	})
	return api.Nothing{}, err
}
