package rdd

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/semaphore"

	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
)

// An AsyncSpec bounds the calls of a [MapAsync]. A field that is zero takes its default.
type AsyncSpec struct {
	// Concurrency is the most calls at once in each process. The default is 16.
	Concurrency int
	// Timeout ends the context of one attempt. The default is 30 seconds.
	Timeout time.Duration
	// Attempts is how often a row is tried. The default is 4.
	Attempts int
	// Backoff is about how long the first retry waits; each later one waits twice as long. The
	// default is 100 milliseconds.
	Backoff time.Duration
}

// A Client is something that the calls of one process share, such as a pool of connections.
type Client[C any] struct {
	// Open is called before the process's first call. ctx is only for the opening. After an error
	// the task is retried, and no row is blamed.
	Open func(ctx context.Context) (C, error)
	// Close, if set, is called when the job ends, in each process in which Open succeeded.
	Close func(C) error
}

// MapAsync is [TryMap] for calls to outside services. It makes several at once, and keeps the order and
// event times of the rows. call must return once ctx ends. An error is retried unless it is marked by
// dstream.Permanent, and the last one follows the error policy. A row may be called for again after a
// failure or a restart.
func MapAsync[T, U any](r RDD[T], spec AsyncSpec, call func(ctx context.Context, row T) (U, error)) RDD[U] {
	none := Client[struct{}]{Open: func(context.Context) (struct{}, error) { return struct{}{}, nil }}
	return MapAsyncWith(r, none, spec, func(ctx context.Context, _ struct{}, row T) (U, error) { return call(ctx, row) })
}

// MapAsyncWith is [MapAsync] with a client that is set up and torn down once in each process.
func MapAsyncWith[C, T, U any](r RDD[T], client Client[C], spec AsyncSpec, call func(ctx context.Context, client C, row T) (U, error)) RDD[U] {
	if client.Open == nil {
		plan.Refuse("the client has no Open function")
	}
	spec = spec.withDefaults()
	shared, slots := &sharedClient[C]{Client: client}, semaphore.NewWeighted(int64(spec.Concurrency))
	result := flow.Narrow(r.flow(), func(t *plan.Task, n *plan.Node, next flow.Push[U]) flow.Push[T] {
		p := &pipeline[T, U]{task: t, spec: spec, slots: slots, guard: flow.NewGuard[T](t, n), out: flow.NewOut(next), timed: n.Timed, idle: make(chan func())}
		ctx, cancel := context.WithCancel(t.Context)
		t.Defer(func() {
			cancel()
			p.running.Wait()
		})
		t.AtEnd(n, func() error { return p.settle(0) })
		return func(v flow.Vector[T]) error {
			c, err := shared.get(ctx)
			if err != nil {
				return err
			}
			return p.push(ctx, v, func(ctx context.Context, row T) (U, error) { return call(ctx, c, row) })
		}
	})
	n := result.Node()
	n.Timed, n.Effects, n.Close = r.flow().Node().Timed, true, shared.close
	return RDD[U](result)
}

func (c AsyncSpec) withDefaults() AsyncSpec {
	if c.Concurrency < 0 || c.Timeout < 0 || c.Attempts < 0 || c.Backoff < 0 {
		plan.Refuse("the spec %+v has a negative field; leave it zero for the default", c)
	}
	return AsyncSpec{cmp.Or(c.Concurrency, 16), cmp.Or(c.Timeout, 30*time.Second), cmp.Or(c.Attempts, 4), cmp.Or(c.Backoff, 100*time.Millisecond)}
}

// retry makes the attempts for one row.
func (c AsyncSpec) retry(ctx context.Context, attempt func(context.Context) error) error {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.Multiplier = c.Backoff, 2
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		ctx, cancel := context.WithTimeout(ctx, c.Timeout)
		defer cancel()
		err := plan.Protect(func() error { return attempt(ctx) })
		if fault.IsPermanent(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pause), backoff.WithMaxTries(uint(c.Attempts)), backoff.WithMaxElapsedTime(0))
	return err
}

type sharedClient[C any] struct {
	Client[C]
	mu     sync.Mutex
	opened *C
}

func (s *sharedClient[C]) get(ctx context.Context) (C, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened == nil {
		c, err := s.Open(ctx)
		if err != nil {
			return c, fmt.Errorf("opening its client: %w", err)
		}
		s.opened = &c
	}
	return *s.opened, nil
}

func (s *sharedClient[C]) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened == nil || s.Close == nil {
		return nil
	}
	return plan.Protect(func() error { return s.Close(*s.opened) })
}

// A pipeline is the calls of one task, in the order of their rows. Calls go on past a slow one.
type pipeline[T, U any] struct {
	task    *plan.Task
	spec    AsyncSpec
	slots   *semaphore.Weighted // of the process
	guard   flow.Guard[T]
	out     *flow.Out[U]
	timed   bool
	pending []*pendingCall[T, U]
	idle    chan func() // which goroutines that have ended a call wait on
	running sync.WaitGroup
}

type pendingCall[T, U any] struct {
	row    T
	time   int64
	result U
	err    error
	done   chan struct{}
}

func (p *pipeline[T, U]) push(ctx context.Context, v flow.Vector[T], call func(context.Context, T) (U, error)) error {
	for i, row := range v.Rows {
		if err := p.slots.Acquire(ctx, 1); err != nil {
			return err
		}
		c := &pendingCall[T, U]{row: row, done: make(chan struct{})}
		p.pending = append(p.pending, c)
		if p.timed {
			c.time = v.Times[i]
		}
		p.start(ctx, func() {
			defer p.slots.Release(1)
			defer close(c.done)
			c.err = p.spec.retry(ctx, func(ctx context.Context) (err error) {
				c.result, err = call(ctx, c.row)
				return err
			})
		})
		if err := p.settle(flow.VectorRows + p.spec.Concurrency); err != nil {
			return err
		}
	}
	return nil
}

// start has an idle goroutine of the task run f, or else a new one, whose stack would have to grow first.
func (p *pipeline[T, U]) start(ctx context.Context, f func()) {
	select {
	case p.idle <- f:
	default:
		p.running.Go(func() {
			for {
				f()
				select {
				case f = <-p.idle:
				case <-ctx.Done():
					return
				}
			}
		})
	}
}

// settle passes on the results that are ready, and waits for more until at most keep are pending.
func (p *pipeline[T, U]) settle(keep int) error {
	for len(p.pending) > keep || len(p.pending) > 0 && p.pending[0].isDone() {
		c := p.pending[0]
		p.pending = p.pending[1:]
		<-c.done
		switch ok, err := p.guard.Try(&c.row, func() error { return unlessCancelled(p.task, c.err) }); {
		case err != nil:
			return err
		case ok && p.timed:
			p.out.AddAt(c.result, c.time)
		case ok:
			p.out.Add(c.result)
		}
	}
	if keep == 0 {
		return p.out.Flush()
	}
	return p.out.Err()
}

func (c *pendingCall[T, U]) isDone() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}
