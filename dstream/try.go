package dstream

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/rdd"
)

// TryMap is [Map] with a function that can fail. An error follows the operator's [ErrorPolicy], unless
// it is [Transient]. ctx serves [BatchTime] and [Counter], and ends if the task is cancelled.
func TryMap[T, U any](s DStream[T], f func(ctx context.Context, row T) (U, error)) DStream[U] {
	return DStream[U](rdd.TryMap(s.rdd(), f))
}

// TryFlatMap is [FlatMap] with a function that can fail, as in [TryMap].
func TryFlatMap[T, U any](s DStream[T], f func(ctx context.Context, row T) ([]U, error)) DStream[U] {
	return DStream[U](rdd.TryFlatMap(s.rdd(), f))
}

// An AsyncSpec bounds the concurrency, timeout and retries of a [MapAsync]. The zero value has the defaults.
type AsyncSpec = rdd.AsyncSpec

// A Client opens and closes what the calls of a [MapAsyncWith] share in one process.
type Client[C any] = rdd.Client[C]

// MapAsync is [TryMap] for calls to outside services. It makes several at once, and keeps the order and
// event times of the rows. call must return once ctx ends. An error is retried unless it is
// [Permanent], and the last one follows the operator's [ErrorPolicy]. A row may be called for again
// after a failure or a restart.
func MapAsync[T, U any](s DStream[T], spec AsyncSpec, call func(ctx context.Context, row T) (U, error)) DStream[U] {
	return DStream[U](rdd.MapAsync(s.rdd(), spec, call))
}

// MapAsyncWith is [MapAsync] with a client that is set up and torn down once in each process.
func MapAsyncWith[C, T, U any](s DStream[T], client Client[C], spec AsyncSpec, call func(ctx context.Context, client C, row T) (U, error)) DStream[U] {
	return DStream[U](rdd.MapAsyncWith(s.rdd(), client, spec, call))
}

// An ErrorPolicy says what follows when the function that an operator calls for a row returns an error
// or panics. Functions of many rows, such as a reduce function, always stop the job, since no one row
// can be set aside.
type ErrorPolicy plan.Policy

const (
	// FailJob stops the job with the batch uncommitted, so that a mended job loses nothing.
	FailJob = ErrorPolicy(plan.Fail)
	// SetAside makes the row a [DeadLetter], and goes on.
	SetAside = ErrorPolicy(plan.DeadLetter)
)

// OnError sets the policy of the operator that made the stream, in place of the setting on_error. That
// must be an operator that calls a function for each row; any other is refused.
func (s DStream[T]) OnError(policy ErrorPolicy) DStream[T] {
	setPolicy(s.flow().Head(), s.flow().Node(), policy)
	return s
}

// guarded lists the operators that apply an error policy.
var guarded = strings.Fields(`Map FlatMap FlatMapInto Filter KeyBy MapValues FlatMapValues Lookup TryMap TryFlatMap
	MapAsync MapAsyncWith WithEventTime MapWithState ProcessByKey`)

func setPolicy(head, last *plan.Node, policy ErrorPolicy) {
	switch {
	case slices.Contains(guarded, last.Op):
		head.OnError = plan.Policy(policy)
	case last.Source != nil:
		plan.Refuse("a source always sets aside the records that it cannot decode; remove the call")
	default:
		plan.Refuse("a failure in %s is not one row's, so it always stops the job; check the rows in a TryMap before it, and set the policy there", last.Op)
	}
}

// BatchTime returns the time of the batch, given the context of an operator's or output's function.
// For any other context it is the zero time.
func BatchTime(ctx context.Context) time.Time {
	if t := plan.Running(ctx); t != nil {
		return time.Unix(0, t.Batch.Time)
	}
	return time.Time{}
}

// A Counter is the name of a total that is committed with each batch. It lasts across restarts, and
// work that is done twice counts once. The console and the metrics show it.
type Counter string

// Add adds to the counter, given the context of an operator's or output's function. With any other
// context there is no batch to commit it with, and Add does nothing.
func (c Counter) Add(ctx context.Context, n int64) {
	if t := plan.Running(ctx); t != nil {
		t.Count(string(c), n)
	}
}
