package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

type watchFunc = func(context.Context, metav1.ListOptions) (watch.Interface, error)

// timeToWrite runs provoke at a moment, and returns how long after that a watch
// shows the one object's count going to want from some other value.
func timeToWrite(ctx context.Context, open watchFunc, at time.Time, want int, provoke func() error) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	events, err := open(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	defer events.Stop()
	last := countOf(<-events.ResultChan())

	time.Sleep(time.Until(at)) // The caller paces its samples.
	start := time.Now()
	provoked := make(chan error, 1)
	go func() { provoked <- provoke() }()
	for event := range events.ResultChan() {
		count := countOf(event)
		if count == want && last != want {
			return time.Since(start), <-provoked
		}
		last = count
	}
	return 0, errors.Join(fmt.Errorf("the count stayed at %d, and never became %d", last, want), <-provoked)
}

func countOf(event watch.Event) int {
	switch object := event.Object.(type) {
	case *autoscalingv2.HorizontalPodAutoscaler:
		return int(*object.Spec.MinReplicas)
	case *appsv1.Deployment:
		return int(*object.Spec.Replicas)
	default:
		return -1
	}
}
