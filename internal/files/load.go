package files

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirstream/weir/dstream"
	engine "github.com/weirstream/weir/internal/plan"
)

// Load reads all of a fresh source, outside any batch. It decodes pieces and converts their rows on all
// cores, and passes the results to visit in order. A bad record is an error.
func Load[T, U any](ctx context.Context, s *Source[T], convert func(T) U, visit func([]U)) error {
	at := new(dstream.Positions[Position])
	for ended := false; !ended; {
		// As for more tasks than could ever run, the pieces are small.
		offer, err := s.Plan(ctx, at, dstream.Limits{Bytes: math.MaxInt32, Tasks: 1 << 10, Draining: true, Now: time.Now()})
		if err == nil {
			err = loadSplits(ctx, s, offer.Splits, convert, visit)
		}
		if err != nil {
			return err
		}
		ended = offer.Ended
	}
	return nil
}

func loadSplits[T, U any](ctx context.Context, s *Source[T], splits []dstream.Split[Range], convert func(T) U, visit func([]U)) error {
	group, ctx := errgroup.WithContext(ctx)
	spare := make(chan []U, runtime.GOMAXPROCS(0)+1) // a piece needs one of these to start
	for range cap(spare) {
		spare <- nil
	}
	turn := make(chan struct{})
	close(turn)
	for _, split := range splits {
		piece, mine, next := converted[T, U]{convert, <-spare}, turn, make(chan struct{})
		turn = next
		if ctx.Err() != nil {
			return cmp.Or(group.Wait(), ctx.Err())
		}
		group.Go(func() error {
			err := engine.Protect(func() error { return s.Read(ctx, split.Range, &piece) })
			<-mine
			defer close(next)
			defer func() { spare <- piece.rows[:0] }()
			if err != nil {
				return err
			}
			return engine.Protect(func() error { visit(piece.rows); return nil })
		})
	}
	return group.Wait()
}

type converted[T, U any] struct {
	convert func(T) U
	rows    []U
}

func (c *converted[T, U]) Emit(rows []T) error {
	for _, row := range rows {
		c.rows = append(c.rows, c.convert(row))
	}
	return nil
}

func (*converted[T, U]) Reject(letter dstream.DeadLetter) error {
	return errors.New(letter.Position + ": " + letter.Error)
}
