// Package outbox publishes the committed parts of one output, in order, on a goroutine of its own, so
// that a slow destination holds up nothing else until its outbox is full.
//
// The parts lie in the checkpoint, and stay there until their publication is logged. An outbox only
// queues references to them, so a restart loses nothing.
package outbox

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/plan"
)

// A Sink is the driver's half of a dstream.Sink.
type Sink interface {
	Info() dstream.SinkInfo
	Open(context.Context, dstream.Output) (dstream.Publisher, error)
}

// Config ties an outbox to its driver. The functions are called on the outbox's goroutine.
type Config struct {
	Output     dstream.Output
	Checkpoint *checkpoint.Log
	Log        *slog.Logger
	// Explain puts an error of the checkpoint, or nil, in the user's terms.
	Explain func(error) error
	// Tried follows each call of the publisher, with the rows that it rejected if it succeeded.
	Tried func(dstream.OutputEvent, []plan.Letter)
	// Delivered follows each delivery, once that is logged and has left the queue.
	Delivered func(rejected int)
}

// An Outbox is the queue of one output. It is safe for concurrent use.
type Outbox struct {
	Info      dstream.SinkInfo
	cfg       Config
	publisher dstream.Publisher
	nudge     chan struct{}

	mu           sync.Mutex
	queue        []checkpoint.Part // durable and unpublished
	released     uint64            // the Seq of the last part that was queued
	claimed      uint64
	flushing     bool
	lastDelivery time.Time
	status       Status
}

// Status is how an outbox is doing.
type Status struct {
	// These describe what is unpublished. Inline is the bytes of it that are in memory, and Oldest
	// the time of its first batch.
	Parts               int
	Rows, Bytes, Inline int64
	Oldest              time.Time

	Published    int64     // rows, in this run
	Err          error     // of the latest failure, even if the output has recovered
	ErrAt        time.Time // likewise
	FailingSince time.Time // zero if the latest try succeeded
}

// An outbox is full at this many bytes or parts.
const maxBytes, maxParts = 1 << 30, 100_000

// Full reports whether the job must take no more input until the outbox has room.
func (s Status) Full() bool { return s.Bytes >= maxBytes || s.Parts >= maxParts }

// Failing reports whether the latest try failed.
func (s Status) Failing() bool { return !s.FailingSince.IsZero() }

// Open opens a sink, and queues what earlier runs left unpublished for it.
func Open(ctx context.Context, sink Sink, cfg Config) (*Outbox, error) {
	o := &Outbox{Info: sink.Info(), cfg: cfg, nudge: make(chan struct{}, 1)}
	err := plan.Protect(func() (err error) {
		o.publisher, err = sink.Open(ctx, cfg.Output)
		return err
	})
	if err != nil {
		return nil, err
	}
	cfg.Checkpoint.View(func(m *checkpoint.Manifest) {
		o.claimed = m.Outputs[cfg.Output.ID].Claimed
		o.Release(m)
	})
	return o, nil
}

// Close closes the sink. Nothing may be publishing.
func (o *Outbox) Close() error { return o.publisher.Close() }

// Status describes the outbox as it is now.
func (o *Outbox) Status() Status {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := o.status
	if len(o.queue) > 0 {
		s.Oldest = time.Unix(0, o.queue[0].Time)
	}
	return s
}

// Release queues the parts that are new in m, which must be durable.
func (o *Outbox) Release(m *checkpoint.Manifest) {
	o.mu.Lock()
	defer o.mu.Unlock()
	stored := m.Outputs[o.cfg.Output.ID]
	fresh := stored.Pending[len(stored.Pending)-min(len(stored.Pending), int(stored.Last-o.released)):]
	o.released = stored.Last
	if len(fresh) > 0 {
		o.queue = append(o.queue, fresh...)
		o.weigh(fresh, 1)
		o.wake()
	}
}

// SetFlushing makes a sink that rolls take whatever is queued without waiting for more.
func (o *Outbox) SetFlushing(on bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flushing = on
	o.wake()
}

func (o *Outbox) weigh(parts []checkpoint.Part, sign int64) {
	s := &o.status
	s.Parts = len(o.queue)
	for _, part := range parts {
		s.Rows += sign * int64(part.Rows)
		s.Bytes += sign * part.Blob.Size
		s.Inline += sign * int64(len(part.Blob.Inline))
	}
}

func (o *Outbox) wake() {
	select {
	case o.nudge <- struct{}{}:
	default:
	}
}

// maxDelivery bounds a delivery to a sink that does not roll, so that progress is recorded as it goes.
const maxDelivery = 64 << 20

// next returns the parts to deliver now, or else how long to wait for a roll; 0 is until woken.
func (o *Outbox) next() (parts []checkpoint.Part, wait time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queue) == 0 {
		return nil, 0
	}
	if first := o.queue[0].Seq; o.claimed >= first {
		return o.queue[:o.claimed-first+1], 0
	}
	limit := o.Info.RollBytes
	if limit == 0 {
		limit = maxDelivery
	}
	var size int64
	for i, part := range o.queue {
		if size += part.Blob.Size; size >= limit {
			return o.queue[:i+1], 0
		}
	}
	wait = o.Info.RollAge - time.Since(o.lastDelivery)
	switch {
	case o.flushing || o.status.Full() || !o.rolls() || o.Info.RollAge > 0 && wait <= 0:
		return o.queue, 0
	case o.Info.RollAge == 0:
		return nil, 0
	}
	return nil, wait
}

func (o *Outbox) rolls() bool { return o.Info.RollBytes > 0 || o.Info.RollAge > 0 }

// Run publishes parts as they come due, until ctx ends or an error that no retry can cure. It
// calls reached with the last batch of each delivery.
func (o *Outbox) Run(ctx context.Context, reached func(batch uint64)) error {
	for {
		parts, wait := o.next()
		if parts != nil {
			if err := o.deliver(ctx, parts); err != nil {
				return err
			}
			reached(parts[len(parts)-1].Batch)
			continue
		}
		var roll <-chan time.Time
		if wait > 0 {
			roll = time.After(wait)
		}
		select {
		case <-o.nudge:
		case <-roll:
		case <-ctx.Done():
			return nil
		}
	}
}

// Empty publishes all that is queued, in place of [Outbox.Run].
func (o *Outbox) Empty(ctx context.Context) (err error) {
	o.SetFlushing(true)
	for parts, _ := o.next(); parts != nil && err == nil; parts, _ = o.next() {
		err = o.deliver(ctx, parts)
	}
	return err
}
