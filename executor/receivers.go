package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/inbox"
	"github.com/weirstream/weir/internal/journal"
	"github.com/weirstream/weir/internal/pause"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/rpc"
)

// A receiver is a running push source and its log.
type receiver struct {
	log      *inbox.Inbox
	cancel   context.CancelFunc
	drain    func()
	done     chan struct{}
	fatal    error // set before done is closed
	setbacks atomic.Pointer[setback]
}

type setback struct {
	err error
	at  time.Time
}

// receivers is the receivers of an executor, by source node.
type receivers struct {
	mu      sync.Mutex
	running map[int]*receiver
	closed  bool
}

func (rs *receivers) get(source int) *receiver {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.running[source]
}

func (rs *receivers) drop(source int) error {
	rs.mu.Lock()
	r := rs.running[source]
	delete(rs.running, source)
	rs.mu.Unlock()
	return r.close()
}

func (rs *receivers) close() (err error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.running {
		err = errors.Join(err, r.close())
	}
	rs.running, rs.closed = nil, true
	return err
}

func (r *receiver) close() error {
	if r == nil {
		return nil
	}
	r.cancel()
	<-r.done
	return r.log.Close()
}

// maxInbox is the most input that waits in one receiver's memory.
const maxInbox = 64 << 20

func (e *Executor) receiverFor(req PollRequest) (*receiver, error) {
	rs := &e.receivers
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.closed {
		return nil, errors.New("the executor is closing")
	}
	if r := rs.running[req.Source]; r != nil {
		return r, nil
	}
	log, err := inbox.Open(e.ctx, e.Store, req.Log, req.Committed, min(e.Budget()/16, maxInbox))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(e.ctx)
	draining := make(chan struct{})
	r := &receiver{log: log, cancel: cancel, drain: sync.OnceFunc(func() { close(draining) }), done: make(chan struct{})}
	r.obey(req.Mode)
	go func() {
		defer close(r.done)
		r.fatal = e.supervise(ctx, e.Graph.Nodes[req.Source], r, draining)
	}()
	if rs.running == nil {
		rs.running = map[int]*receiver{}
	}
	rs.running[req.Source] = r
	return r, nil
}

func (r *receiver) obey(mode Mode) {
	switch mode {
	case Draining:
		r.drain()
	case Stopped:
		r.cancel()
	}
}

// supervise runs a receiver until it ends, and restarts it after errors that may pass. A drain does
// not wait for that, and fails with the error.
func (e *Executor) supervise(ctx context.Context, n *plan.Node, r *receiver, draining <-chan struct{}) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 100*time.Millisecond, 10*time.Second
	for ctx.Err() == nil {
		start := time.Now()
		err := plan.Protect(func() error { return n.Receive(ctx, r.log, draining) })
		if err == nil || ctx.Err() != nil || r.log.Err() != nil {
			return nil
		}
		if fault.IsPermanent(err) {
			return err
		}
		if time.Since(start) > pauses.MaxInterval {
			pauses.Reset()
		}
		r.setbacks.Store(&setback{err, time.Now()})
		select {
		case <-draining:
			return err
		default:
			e.Log.Warn("a receiver failed and will be restarted", "source", cmp.Or(n.Name, n.Subject), "error", err)
		}
		pause.For(ctx, pauses.NextBackOff())
	}
	return nil
}

func (e *Executor) poll(ctx context.Context, req PollRequest) (logged Logged, err error) {
	r, err := e.receiverFor(req)
	if err != nil {
		return logged, e.logFailure(req, err)
	}
	r.obey(req.Mode)
	r.log.Release(ctx, req.Committed)
	ended := false
	select {
	case <-r.done:
		ended, err = true, r.log.Flush(ctx)
	default:
	}
	if err = errors.Join(err, r.log.Err()); err != nil {
		_ = e.receivers.drop(req.Source) // it repeats err; the next poll opens the log again
		return logged, e.logFailure(req, err)
	}
	logged.To = req.From
	if req.MaxBytes > 0 {
		logged.Offer = r.log.Offer(req.From, req.MaxBytes, req.MaxRows)
		logged.Ended = ended && r.log.Offer(logged.To, 1, 0).To == logged.To
	}
	// What came before a fatal error is processed first.
	if ended && r.fatal != nil && logged.Ended {
		logged.Ended = false
		if logged.To == req.From {
			return logged, fault.Permanent(r.fatal)
		}
	}
	if last := r.setbacks.Load(); last != nil && time.Since(last.at) < time.Minute {
		logged.Problem = last.err.Error()
	}
	return logged, nil
}

// logFailure ends the job if the log is damaged, if a drain would wait on it for ever, or if the source
// is one, like a pipe, that would go on past the rows just lost without its sender noticing.
func (e *Executor) logFailure(req PollRequest, err error) error {
	err = fmt.Errorf("logging received rows: %w", err)
	if errors.Is(err, journal.ErrCorrupt) {
		return fault.Permanent(fmt.Errorf("%w; put the file back, or pass --drop with the source's name to give up its unprocessed rows", err))
	}
	draining := req.Mode == Draining && !errors.Is(err, journal.ErrFenced) && !errors.Is(err, rpc.ErrUnavailable)
	if draining || e.Graph.Nodes[req.Source].OnDriver {
		return fault.Permanent(err)
	}
	return err
}

// Received reads a range of a receiver's log: from memory if the receiver runs here.
func (e *Executor) Received(ctx context.Context, source *plan.Node, part plan.Received) iter.Seq2[inbox.Block, error] {
	if r := e.receivers.get(source.ID); r != nil && r.log.Err() == nil {
		return r.log.Read(ctx, part.From, part.To)
	}
	return inbox.Read(ctx, e.Store, part.Log, part.From, part.To)
}
