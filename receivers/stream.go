package receivers

import (
	"context"
	"io"
	"log/slog"
	"strings"

	"github.com/cenkalti/backoff/v5"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/pause"
	"github.com/weirstream/weir/internal/scan"
)

// pump decodes a stream into an inbox until the stream ends. A stream that does not fit the format
// at all gives a permanent error.
func pump[T any](ctx context.Context, name string, r io.Reader, format formats.Format[T], inbox dstream.Inbox[T]) error {
	p := &pumping[T]{ctx: ctx, r: r, inbox: inbox}
	err := patient(ctx, name, format).Scan(p, func(rows []T, bad []formats.BadRecord) error {
		gather(&p.block, name, rows, bad)
		return nil
	})
	if err := p.flush(); err != nil {
		return err
	}
	if p.failed != nil {
		return p.failed
	}
	return dstream.Permanent(err)
}

// pumping hands over what has been decoded just before each read. So no row waits for a later one,
// and the faster the sender, the larger the blocks.
type pumping[T any] struct {
	ctx    context.Context
	r      io.Reader
	inbox  dstream.Inbox[T]
	block  dstream.Block[T]
	failed error // of the stream or the inbox, as opposed to the format
}

func (p *pumping[T]) Read(buf []byte) (int, error) {
	if p.failed = p.flush(); p.failed != nil {
		return 0, p.failed
	}
	n, err := p.r.Read(buf)
	if err != io.EOF {
		p.failed = err
	}
	return n, err
}

func (p *pumping[T]) flush() error {
	block := p.block
	p.block.Rows, p.block.Rejected = block.Rows[:0], block.Rejected[:0]
	if len(block.Rows)+len(block.Rejected) == 0 {
		return nil
	}
	return p.inbox.Add(p.ctx, block)
}

// gather appends what a scan of the named input emitted to a block.
func gather[T any](block *dstream.Block[T], name string, rows []T, bad []formats.BadRecord) {
	block.Rows = append(block.Rows, rows...)
	for _, b := range bad {
		block.Rejected = append(block.Rejected, dstream.DeadLetter{Position: b.Position(name), Error: b.Err.Error(), Raw: b.Raw})
	}
}

// patient returns a format that waits out temporary errors, since a stream cannot be read again.
func patient[T any](ctx context.Context, name string, format formats.Format[T]) formats.Format[T] {
	waiting := func(decode scan.Decoder[T]) scan.Decoder[T] {
		pauses := backoff.NewExponentialBackOff()
		return func(record string, row *T) error {
			err := decode(record, row)
			for ; err != nil && dstream.IsTransient(err); err = decode(record, row) {
				slog.WarnContext(ctx, "cannot decode for now; waiting", "source", name, "error", err)
				if !pause.For(ctx, pauses.NextBackOff()) {
					return err
				}
				*row = *new(T)
			}
			pauses.Reset()
			return err
		}
	}
	hasty := scan.Format[T](format).Spec()
	spec := hasty
	spec.NewDecoder = func() scan.Decoder[T] { return waiting(hasty.NewDecoder()) }
	if hasty.Header != nil {
		spec.Header = func(text string, ended bool) (scan.Body[T], error) {
			body, err := hasty.Header(text, ended)
			body.Decode = waiting(body.Decode)
			return body, err
		}
	}
	return formats.Format[T](scan.New(spec))
}

// checkFormat refuses a format that cannot read any stream, so that no sender gets the blame.
func checkFormat[T any](format formats.Format[T]) error {
	return dstream.Permanent(format.Scan(strings.NewReader(""), func([]T, []formats.BadRecord) error { return nil }))
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
