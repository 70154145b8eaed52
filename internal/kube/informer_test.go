package kube

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/kube/client"
)

func TestALateAnswerNeverHidesTheLastWrite(t *testing.T) {
	at := func(version string) *budget {
		return &budget{ObjectMeta: metav1.ObjectMeta{Name: "dns", ResourceVersion: version}}
	}
	for name, arrive := range map[string]func(*informer[*budget, *budget]) error{
		"an event":         func(f *informer[*budget, *budget]) error { return f.Update(at("2")) },
		"an earlier write": func(f *informer[*budget, *budget]) error { return f.wrote(at("2"), nil) },
		"a list": func(f *informer[*budget, *budget]) error {
			f.list = func(context.Context, metav1.ListOptions) (runtime.Object, error) {
				return &policyv1.PodDisruptionBudgetList{ListMeta: metav1.ListMeta{ResourceVersion: "2"}, Items: []budget{*at("2")}}, nil
			}
			return f.refresh(t.Context())
		},
	} {
		unused, err := client.New(&rest.Config{Host: "127.0.0.1:1"})
		require.NoError(t, err)
		m := NewMirror(unused, intent.Target{Namespace: "kube-system", Deployment: "coredns"}, nil)
		require.NoError(t, m.budgets.Replace([]any{at("1")}, "1"))
		require.NoError(t, m.budgets.wrote(at("3"), nil))

		require.NoError(t, arrive(m.budgets))
		assert.Equal(t, "3", m.budgetStore.objects["dns"].ResourceVersion, name)
		require.NoError(t, m.budgets.Update(at("4")))
		assert.Equal(t, "4", m.budgetStore.objects["dns"].ResourceVersion, name)
	}
}

func TestOnlyAWatchThatRanItsTimeIsResumed(t *testing.T) {
	for lasted, resumed := range map[time.Duration]bool{time.Second: false, time.Minute: true, time.Hour: false} {
		unused, err := client.New(&rest.Config{Host: "127.0.0.1:1"})
		require.NoError(t, err)
		synctest.Test(t, func(t *testing.T) {
			f := NewMirror(unused, intent.Target{Namespace: "kube-system", Deployment: "coredns"}, nil).budgets
			f.watch = func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil }
			resume := metav1.ListOptions{ResourceVersion: "1", TimeoutSeconds: new(int64(60))}
			require.NoError(t, f.Replace(nil, "1"))
			events, err := f.openWatch(t.Context(), resume)
			require.NoError(t, err)
			time.Sleep(lasted)
			events.Stop()

			_, err = f.openWatch(t.Context(), resume)
			assert.Equal(t, !resumed, apierrors.IsResourceExpired(err), "after %s: %v", lasted, err)
		})
	}
}

// An API server that has had to hold changes back for a slow client sends the whole list, and then ends the watch.
func TestAListThatIsTooSlowToStreamIsAskedForInPages(t *testing.T) {
	unused, err := client.New(&rest.Config{Host: "127.0.0.1:1"})
	require.NoError(t, err)
	for lasts, want := range map[time.Duration][]string{
		time.Second:      {"stream", "page", "watch from 2"},
		50 * time.Second: {"stream", "stream"},
	} {
		synctest.Test(t, func(t *testing.T) {
			m := NewMirror(unused, intent.Target{Namespace: "kube-system", Deployment: "coredns"}, nil)
			var requests []string
			m.budgets.list = func(context.Context, metav1.ListOptions) (runtime.Object, error) {
				requests = append(requests, "page")
				return &policyv1.PodDisruptionBudgetList{ListMeta: metav1.ListMeta{ResourceVersion: "2"}}, nil
			}
			m.budgets.watch = func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
				events := watch.NewRaceFreeFake()
				if options.SendInitialEvents == nil {
					requests = append(requests, "watch from "+options.ResourceVersion)
					return events, nil
				}
				requests = append(requests, "stream")
				events.Action(watch.Bookmark, &budget{ObjectMeta: metav1.ObjectMeta{
					ResourceVersion: "1", Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"},
				}})
				time.AfterFunc(lasts, events.Stop)
				return events, nil
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			m.budgets.run(ctx)
			assert.Equal(t, want, requests)
		})
	}
}

// When a later page has expired, client-go asks once more, and takes the answer for the whole list.
func TestAPageIsNeverTakenForTheWholeList(t *testing.T) {
	unused, err := client.New(&rest.Config{Host: "127.0.0.1:1"})
	require.NoError(t, err)
	m := NewMirror(unused, intent.Target{Namespace: "kube-system", Deployment: "coredns"}, nil)
	all := make([]budget, 4*pageSize)
	for i := range all {
		all[i].Name = strconv.Itoa(i)
	}
	expired := false
	m.budgets.list = func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
		if options.Continue != "" && !expired {
			expired = true
			return nil, apierrors.NewResourceExpired("the continue parameter is too old")
		}
		from, _ := strconv.Atoi(options.Continue)
		page := &policyv1.PodDisruptionBudgetList{ListMeta: metav1.ListMeta{ResourceVersion: "2"}, Items: all[from:]}
		if limit := int(options.Limit); limit > 0 && limit < len(page.Items) {
			page.Items, page.Continue = page.Items[:limit], strconv.Itoa(from+limit)
		}
		return page, nil
	}
	ctx, listed := context.WithCancel(t.Context())
	defer listed()
	m.budgets.watch = func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
		if options.SendInitialEvents != nil {
			return nil, apierrors.NewBadRequest("this API server streams no list")
		}
		listed()
		return watch.NewFake(), nil
	}
	m.budgets.run(ctx)
	assert.Len(t, m.budgetStore.sorted(), len(all))
}
