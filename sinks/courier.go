package sinks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/weirstream/weir/dstream"
)

// An Item is a committed row with its idempotency key. If the row is delivered again it has the same
// key, and no other row of any job has that key.
type Item[T any] struct {
	Key string `json:"key"`
	Row T      `json:"row"`
}

type rejection struct{ error }

func (r rejection) Unwrap() error { return r.error }

// Reject marks an error from the function of a [Func] sink as the fault of one or more of the rows.
// They are then passed again in smaller groups, and a row that is rejected on its own becomes a dead
// letter. Reject returns nil for nil.
func Reject(err error) error {
	if err == nil {
		return nil
	}
	return rejection{err}
}

// A courier publishes parts by sending their rows, in order, to something that may fail or refuse.
// It remembers how far it got, so that only a crash repeats rows that were taken.
type courier[T any] struct {
	output   dstream.Output
	decode   func(part []byte) ([]T, error)
	send     func(context.Context, []Item[T]) error
	maxRows  int // of one send
	progress progress
}

// progress is how far the rows of one delivery have been settled.
type progress struct {
	first    uint64
	seq      uint64 // of the part that is under way
	rows     int    // of that part
	step     int    // how many rows to send next
	rejected []dstream.DeadLetter
}

func (c *courier[T]) Publish(ctx context.Context, delivery dstream.Delivery) error {
	if c.progress.first != delivery.First {
		c.progress = progress{first: delivery.First, step: c.maxRows}
	}
	for part, err := range delivery.Parts {
		if err == nil && part.Seq >= c.progress.seq {
			err = c.sendPart(ctx, part)
		}
		if err != nil {
			return err
		}
	}
	for _, letter := range c.progress.rejected {
		delivery.Reject(letter)
	}
	return nil
}

func (c *courier[T]) sendPart(ctx context.Context, part dstream.Part) error {
	if part.Seq != c.progress.seq {
		c.progress.seq, c.progress.rows = part.Seq, 0
	}
	rows, err := c.decode(part.Data)
	if err != nil {
		return dstream.Permanent(fmt.Errorf("read committed rows: %w", err))
	}
	prefix := fmt.Sprintf("%s-%d-%d-", c.output.Checkpoint, c.output.ID, part.Seq)
	for c.progress.rows < len(rows) {
		from := c.progress.rows
		keyed := make([]Item[T], min(c.progress.step, len(rows)-from))
		for i := range keyed {
			keyed[i] = Item[T]{prefix + strconv.Itoa(from+i), rows[from+i]}
		}
		if err := c.settle(ctx, keyed); err != nil {
			return err
		}
	}
	return nil
}

// settle sends rows once. A rejection halves the step, to close in on the rows at fault, and success
// doubles it. The step outlasts an outage, so the search goes on even if few calls get through.
func (c *courier[T]) settle(ctx context.Context, rows []Item[T]) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p, first := &c.progress, rows[0]
	switch err := c.send(ctx, rows); {
	case err == nil:
		p.rows, p.step = p.rows+len(rows), min(2*p.step, c.maxRows)
	case !errors.As(err, new(rejection)):
		return err
	case len(rows) > 1:
		p.step = len(rows) / 2
	default:
		p.rows, p.rejected = p.rows+1, append(p.rejected, letterOf(first, err))
	}
	return nil
}

func letterOf[T any](rejected Item[T], cause error) dstream.DeadLetter {
	raw, err := appendJSON(nil, []T{rejected.Row})
	if err != nil {
		raw = fmt.Appendf(nil, "%+v", rejected.Row)
	}
	return dstream.DeadLetter{Position: rejected.Key, Error: cause.Error(), Raw: bytes.TrimSuffix(raw, []byte("\n"))}
}

func (*courier[T]) Close() error { return nil }
