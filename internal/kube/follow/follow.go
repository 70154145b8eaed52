// Package follow is dnsfloor's one watch loop: client-go's Reflector, with two changes.
//
// A watch that is cut short is never resumed. The break may hide a restore of etcd, after which
// the API server would accept the old resource version, and never mention what differs.
//
// A list comes in pages, which are reduced as they arrive, so that thousands of Nodes are never in memory
// whole. It is not streamed, since the API server ends a watch whose list took it seconds to send.
package follow

import (
	"context"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const (
	// pageSize sets the peak of memory in a large cluster.
	pageSize = 50
	// timeoutSlack is how long after its timeout a watch may end, and still count as having run its time.
	timeoutSlack = 5 * time.Second
)

// Loop follows one kind of object, and reports it as Items. It needs Watch, Reduce and Changed.
type Loop[Object runtime.Object, Item any] struct {
	// Without List, each new watch begins with a change for every object that exists.
	List  cache.ListWithContextFunc
	Watch cache.WatchFuncWithContext
	// Select holds the selectors.
	Select metav1.ListOptions
	Reduce func(Object) Item

	Listed  func(items []Item, version string)
	Changed func(item Item, deleted bool)
	// Reached tells the version up to which every change has been reported.
	Reached func(version string)
	// Watching tells when a watch opens or ends, and why a request has failed.
	Watching func(open bool, err error)
	// Doubted reports whether to list again even after a watch that ran its time.
	Doubted func() bool
}

// One follows the object of that name, and needs only the right to watch it.
func One[Object runtime.Object](ctx context.Context, open cache.WatchFuncWithContext, name string, changed func(o Object, deleted bool)) {
	only := metav1.SingleObject(metav1.ObjectMeta{Name: name})
	Loop[Object, Object]{Watch: open, Select: only, Reduce: Whole[Object], Changed: changed}.Run(ctx)
}

// Whole is the Reduce that keeps an object as it is.
func Whole[Object any](o Object) Object { return o }

// Source lists and watches a resource of an API group, in one namespace or in all.
func Source(group cache.Getter, resource, namespace string) *cache.ListWatch {
	return cache.NewFilteredListWatchFromClient(group, resource, namespace, func(*metav1.ListOptions) {})
}

// Run follows the objects until ctx ends.
func (l Loop[Object, Item]) Run(ctx context.Context) {
	var example Object
	r := &run[Object, Item]{Loop: l}
	source := paged{&cache.ListWatch{ListWithContextFunc: r.list, WatchFuncWithContext: r.watch}}
	cache.NewReflectorWithOptions(source, example, r, cache.ReflectorOptions{
		// client-go would wait up to a minute for an API server that is back.
		Backoff: &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 2 * time.Second, Steps: math.MaxInt},
	}).RunWithContext(ctx)
}

// ListNow returns the latest objects, and the version of their list.
func (l Loop[Object, Item]) ListNow(ctx context.Context) (items []Item, version string, err error) {
	options := l.Select
	for options.Limit = pageSize; ; {
		page, err := l.List(ctx, options)
		if err == nil {
			err = meta.EachListItemWithAlloc(page, func(o runtime.Object) error {
				items = append(items, l.Reduce(o.(Object)))
				return nil
			})
		}
		if err != nil {
			return nil, "", err
		}
		header := page.(metav1.ListInterface)
		if options.Continue = header.GetContinue(); options.Continue == "" {
			return items, header.GetResourceVersion(), nil
		}
	}
}

// paged keeps the Reflector from asking for a streamed list.
type paged struct{ *cache.ListWatch }

func (paged) IsWatchListSemanticsUnSupported() bool { return true }

// run is the source and the store of one Reflector.
type run[Object runtime.Object, Item any] struct {
	Loop[Object, Item]
	// listed passes by the Reflector, which takes only whole objects.
	listed []Item
	// resumable says that the next watch may start from where the last list or watch ended.
	resumable bool
}

func (r *run[Object, Item]) list(ctx context.Context, _ metav1.ListOptions) (_ runtime.Object, err error) {
	var empty metav1.List
	if r.List != nil {
		if r.listed, empty.ResourceVersion, err = r.ListNow(ctx); err != nil {
			r.watching(false, err)
		}
	}
	return &empty, err
}

// watch calls every failure an expiry, on which the Reflector lists again.
func (r *run[Object, Item]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if !r.resumable {
		return nil, apierrors.NewResourceExpired("the last watch was cut short")
	}
	options.LabelSelector, options.FieldSelector = r.Select.LabelSelector, r.Select.FieldSelector
	due := time.Now().Add(time.Duration(*options.TimeoutSeconds) * time.Second)
	events, err := r.Watch(ctx, options)
	if r.watching(err == nil, err); err != nil {
		return nil, apierrors.NewResourceExpired(err.Error())
	}
	return stopHook{events, func() {
		late := time.Since(due)
		r.resumable = late >= 0 && late < timeoutSlack && (r.Doubted == nil || !r.Doubted())
		r.watching(false, nil)
	}}, nil
}

func (r *run[Object, Item]) watching(open bool, err error) {
	if r.Watching != nil {
		r.Watching(open, err)
	}
}

func (r *run[Object, Item]) Replace(_ []any, version string) error {
	if r.Listed != nil {
		r.Listed(r.listed, version)
	}
	r.listed, r.resumable = nil, true
	return nil
}

func (r *run[Object, Item]) Resync() error   { return nil }
func (r *run[Object, Item]) Add(o any) error { return r.Update(o) }

func (r *run[Object, Item]) Update(o any) error {
	r.Changed(r.Reduce(o.(Object)), false)
	return nil
}

func (r *run[Object, Item]) Delete(o any) error {
	r.Changed(r.Reduce(o.(Object)), true)
	return nil
}

func (r *run[Object, Item]) UpdateResourceVersion(version string) {
	if r.Reached != nil {
		r.Reached(version)
	}
}

type stopHook struct {
	watch.Interface
	stopped func()
}

func (w stopHook) Stop() {
	w.stopped()
	w.Interface.Stop()
}
