package kube

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/dnsfloor/dnsfloor/internal/plan"
)

const (
	// pageSize bounds the memory of a list on API servers that cannot stream one.
	pageSize = 250
	// timeoutSlack is how long after its timeout a watch may end, and still count as having run its time.
	timeoutSlack = 5 * time.Second
	// soonAfterList is how soon a watch must end for its streamed list to be taken for the cause.
	soonAfterList = 30 * time.Second
)

type object interface {
	runtime.Object
	metav1.Object
}

// resource is the reading half of a typed client.
type resource[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
	GetClient() rest.Interface
	GetNamespace() string
}

// store keeps what is wanted of one kind of object. Its methods report whether anything that matters changed.
type store[Item any] interface {
	put(Item) bool
	drop(name string) bool
	names() iter.Seq[string]
}

// informerState is guarded by the Mirror's lock.
type informerState struct {
	// optional names the right that the informer needs, if the floor can be raised without it.
	optional plan.Access
	// synced is set once a whole list has arrived.
	synced bool
	// listing and watching say whether changes are arriving now.
	listing, watching bool
	// stale is set once etcd has contradicted the API server's cache, and until the next whole list.
	stale bool
	// forbidden is set from when Kubernetes refuses an optional informer until it is live again.
	forbidden bool
	err       error
}

// informer fills a store from a client-go Reflector. Objects are reduced to Items
// as they arrive, so that a large list is never in memory whole.
type informer[Object object, Item any] struct {
	informerState
	mirror   *Mirror
	plural   string
	selector string
	list     func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch    func(context.Context, metav1.ListOptions) (watch.Interface, error)
	request  func() *rest.Request
	reduce   func(Object) Item
	store    store[Item]
	// version is the resource version up to which the store is complete.
	version string
	// ahead holds the versions of objects that were stored before their events came.
	ahead map[string]string
	// resumable says that the next watch may start from where the last list or watch ended.
	resumable bool
	// streamCut is set from when a watch ends during its streamed list, or soon after, until the next list is asked for.
	streamCut bool
	// lists counts the whole lists that have arrived, the last of them at listed.
	lists  int
	listed time.Time
	// sample is the last object whose change mattered, and checksDue is how often it is still to be verified.
	sample    sample
	checksDue int
}

func newInformer[Object object, Item any, List runtime.Object](
	m *Mirror, plural string, client resource[List], reduce func(Object) Item, store store[Item],
) *informer[Object, Item] {
	return &informer[Object, Item]{
		mirror: m, plural: plural, reduce: reduce, store: store, watch: client.Watch, ahead: map[string]string{},
		sample: sample{name: m.target.Deployment},
		request: func() *rest.Request {
			namespace := client.GetNamespace()
			return client.GetClient().Get().NamespaceIfScoped(namespace, namespace != "").Resource(strings.ToLower(plural))
		},
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
	}
}

func (f *informer[Object, Item]) state() informerState { return f.informerState }

func (f *informer[Object, Item]) run(ctx context.Context) {
	var example Object
	source := &cache.ListWatch{ListWithContextFunc: f.listPage, WatchFuncWithContext: f.openWatch}
	cache.NewReflectorWithOptions(source, example, f, cache.ReflectorOptions{
		Name: f.plural,
		// client-go would wait up to a minute for an API server that is back.
		Backoff: &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 2 * time.Second, Steps: math.MaxInt},
	}).RunWithContext(ctx)
}

// listPage returns one page of reduced objects. It asks for the latest version, since others are sent unpaged.
func (f *informer[Object, Item]) listPage(ctx context.Context, asked metav1.ListOptions) (runtime.Object, error) {
	list, err := f.list(ctx, metav1.ListOptions{LabelSelector: f.selector, Limit: pageSize, Continue: asked.Continue})
	if asked.Continue != "" && apierrors.IsResourceExpired(err) {
		// Told so, client-go would ask once more, and take the first page for the whole list.
		err = errors.New("the list expired before its last page")
	}
	f.mirror.update(func() bool { return f.setErr(err) })
	if err != nil {
		return nil, err
	}
	return f.reduceList(list)
}

func (f *informer[Object, Item]) reduceList(list runtime.Object) (*metainternal.List, error) {
	header, err := meta.ListAccessor(list)
	if err != nil {
		return nil, fmt.Errorf("cannot read a list of %s: %w", f.plural, err)
	}
	page := &metainternal.List{ListMeta: metav1.ListMeta{ResourceVersion: header.GetResourceVersion(), Continue: header.GetContinue()}}
	return page, meta.EachListItemWithAlloc(list, func(item runtime.Object) error {
		page.Items = append(page.Items, f.reduced(item))
		return nil
	})
}

// admit refuses a watch that must not be opened before the Reflector has listed again.
func (f *informer[Object, Item]) admit(streamsList bool) (err error) {
	f.mirror.locked(func() {
		switch {
		case streamsList && f.streamCut:
			// The API server ends a watch whose list took it seconds to send, and would do so every time.
			f.streamCut, err = false, errors.New("the last streamed list was cut short")
		case !streamsList && !f.resumable:
			// The break may hide a restore of etcd, after which the API server would accept the old version, and never mention what differs.
			err = apierrors.NewResourceExpired("the last watch was cut short")
		}
		f.resumable = false
	})
	return err
}

// openWatch resumes only after a watch that ran its time. Any other break is followed by a list.
func (f *informer[Object, Item]) openWatch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.LabelSelector = f.selector
	streamsList := options.SendInitialEvents != nil
	if err := f.admit(streamsList); err != nil {
		return nil, err
	}
	if streamsList {
		options.ResourceVersion = ""
	}
	due := time.Now().Add(time.Duration(ptr.Deref(options.TimeoutSeconds, 0)) * time.Second)
	events, err := f.watch(ctx, options)
	f.mirror.update(func() bool {
		f.watching, f.listing = err == nil, streamsList
		if streamsList && err != nil {
			return false // No failure yet: where a list cannot be streamed, the Reflector goes on to ask for pages.
		}
		nowLive := f.watching && !f.listing
		f.forbidden = f.forbidden && !nowLive
		return f.setErr(err) || nowLive
	})
	if err != nil {
		return nil, err
	}
	return stopHook{events, func() {
		late := time.Since(due)
		f.mirror.locked(func() {
			f.watching, f.resumable = false, late >= 0 && late < timeoutSlack && !f.stale
			f.streamCut = streamsList && (f.listing || time.Since(f.listed) < soonAfterList)
		})
	}}, nil
}

// setErr keeps the outcome of the last request, and reports whether it differs from the one before.
func (f *informer[Object, Item]) setErr(err error) bool {
	changed := (err == nil) != (f.err == nil)
	if f.tolerates(err) {
		changed, f.forbidden, f.stale, f.err = !f.forbidden, true, false, nil
		clear(f.ahead)
		return replaceAll(f, []any(nil)) || changed // What was last seen would pass for current.
	}
	f.err = nil
	if err != nil {
		f.err = fmt.Errorf("cannot watch %s: %w", f.plural, err)
	}
	return changed
}

// tolerates reports whether the Mirror carries on after an error.
func (f *informer[Object, Item]) tolerates(err error) bool {
	return f.optional != "" && apierrors.IsForbidden(err)
}

type stopHook struct {
	watch.Interface
	stopped func()
}

func (w stopHook) Stop() {
	w.stopped()
	w.Interface.Stop()
}
