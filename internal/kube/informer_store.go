package kube

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
)

// This file makes an informer the Reflector's store.

// reduced carries an Item through client-go's lists and temporary stores.
type reduced[Item any] struct {
	name, version string
	item          Item
}

func (r *reduced[Item]) GetObjectMeta() metav1.Object     { return &metav1.ObjectMeta{Name: r.name} }
func (r *reduced[Item]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (r *reduced[Item]) DeepCopyObject() runtime.Object   { return r } // Items never change.

func (f *informer[Object, Item]) reduced(value any) *reduced[Item] {
	if whole, ok := value.(Object); ok {
		return &reduced[Item]{name: whole.GetName(), version: whole.GetResourceVersion(), item: f.reduce(whole)}
	}
	return value.(*reduced[Item])
}

func (f *informer[Object, Item]) Transformer() cache.TransformFunc {
	return func(value any) (any, error) { return f.reduced(value), nil }
}

func (f *informer[Object, Item]) Add(value any) error { return f.Update(value) }

func (f *informer[Object, Item]) Update(value any) error {
	r := f.reduced(value)
	f.mirror.update(func() bool { return f.advance(r.version) && f.put(r) })
	return nil
}

func (f *informer[Object, Item]) Delete(value any) error {
	r := f.reduced(value)
	f.mirror.update(func() bool { return f.advance(r.version) && f.drop(r.name, r.version) })
	return nil
}

// Replace trusts the list even if it is older than the store, as it is after etcd was restored.
func (f *informer[Object, Item]) Replace(values []any, version string) error {
	f.mirror.update(func() bool {
		f.version, f.synced, f.listing, f.stale, f.resumable = version, true, false, false, true
		f.forbidden = f.forbidden && !f.watching
		f.lists, f.listed = f.lists+1, time.Now()
		clear(f.ahead)
		replaceAll(f, values)
		return true
	})
	return nil
}

func (f *informer[Object, Item]) Resync() error { return nil }

// UpdateResourceVersion follows the watch's bookmarks.
func (f *informer[Object, Item]) UpdateResourceVersion(version string) {
	f.mirror.locked(func() { f.advance(version) })
}

// refresh lists the objects now, in case the watch is behind.
func (f *informer[Object, Item]) refresh(ctx context.Context) error {
	list, err := f.list(ctx, metav1.ListOptions{LabelSelector: f.selector})
	if f.tolerates(err) {
		return nil // Either the watch is still open, or it is known to be forbidden.
	}
	if err != nil {
		return fmt.Errorf("cannot list %s: %w", f.plural, err)
	}
	page, err := f.reduceList(list)
	if err != nil {
		return err
	}
	f.mirror.update(func() bool {
		for _, written := range f.ahead {
			if older(page.ResourceVersion, written) {
				return false // A write has overtaken the list.
			}
		}
		return !f.mirror.stale() && f.advance(page.ResourceVersion) && replaceAll(f, page.Items)
	})
	return nil
}

// wrote stores the result of a write ahead of its event, so that the next plan is made from it.
func (f *informer[Object, Item]) wrote(result Object, err error) error {
	if err == nil {
		r := f.reduced(result)
		f.mirror.update(func() bool {
			if f.mirror.stale() {
				return f.store.put(r.item) // Versions from before a restore cannot be compared with this one.
			}
			if !newer(r.version, f.version) || !f.current(r.name, r.version) {
				return false
			}
			f.ahead[r.name] = r.version
			return f.store.put(r.item)
		})
	}
	return err
}

func (f *informer[Object, Item]) put(r *reduced[Item]) bool {
	return f.sampled(sample{r.name, r.version}, f.current(r.name, r.version) && f.store.put(r.item))
}

func (f *informer[Object, Item]) drop(name, version string) bool {
	return f.sampled(sample{name: name}, f.current(name, version) && f.store.drop(name))
}

// current reports whether an event is at least as new as the last write to its object.
func (f *informer[Object, Item]) current(name, version string) bool {
	if written, ahead := f.ahead[name]; ahead && older(version, written) {
		return false
	}
	delete(f.ahead, name)
	return true
}

func (f *informer[Object, Item]) advance(version string) bool {
	if !newer(version, f.version) {
		return false
	}
	f.version = version
	return true
}

func replaceAll[Object object, Item, Value any](f *informer[Object, Item], values []Value) (changed bool) {
	listed := make(map[string]bool, len(values))
	f.sample.version = "" // It is gone, unless it is listed.
	for _, value := range values {
		r := f.reduced(value)
		listed[r.name] = true
		changed = f.put(r) || changed
	}
	for name := range f.store.names() {
		if !listed[name] {
			changed = f.drop(name, f.version) || changed
		}
	}
	return changed
}

// older is false where the versions cannot be compared.
func older(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}

// newer is true as well where the versions cannot be compared.
func newer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err != nil || order > 0
}
