package flow

import (
	"slices"

	"github.com/weirstream/weir/internal/block"
	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/fault"
)

// A reader is the reduce side of a shuffle. It decodes one key group at a time, in ascending order.
type reader[T any] struct {
	codec   *codec.Codec[T]
	cursors []cursor[T]
	vector  Vector[T]
}

type cursor[T any] struct {
	block.Block // whose Runs are those not yet passed
	rows        *codec.Reader[T]
	row         int
}

func openReader[T any](c *codec.Codec[T], blocks []block.Block) *reader[T] {
	r := &reader[T]{codec: c, cursors: make([]cursor[T], len(blocks))}
	for i, b := range blocks {
		r.cursors[i].Block = b
	}
	return r
}

func (r *reader[T]) each(group int, visit Push[T]) error {
	for i := range r.cursors {
		c := &r.cursors[i]
		for len(c.Runs) > 0 && int(c.Runs[0].Group) < group {
			c.row, c.Runs = c.row+int(c.Runs[0].Rows), c.Runs[1:]
		}
		if len(c.Runs) > 0 && int(c.Runs[0].Group) == group {
			if err := r.decodeRun(c, visit); err != nil {
				return err
			}
		}
	}
	return r.flush(visit)
}

func (r *reader[T]) decodeRun(c *cursor[T], visit Push[T]) (err error) {
	if c.Record == nil { // it was spilled, and must not stay in memory
		loaded, err := c.Load()
		if err != nil {
			return err
		}
		c = &cursor[T]{Block: loaded}
	}
	if c.rows == nil {
		if c.rows, err = r.codec.Reader(c.Record); err != nil {
			return fault.Permanent(err)
		}
	}
	for row, end := c.row, c.row+int(c.Runs[0].Rows); row < end; {
		had := len(r.vector.Rows)
		take := min(end-row, VectorRows-had)
		r.vector.Rows = slices.Grow(r.vector.Rows, take)[:had+take]
		if err := c.rows.Read(r.vector.Rows[had:], row); err != nil {
			return fault.Permanent(err)
		}
		if c.Times != nil {
			r.vector.Times = append(r.vector.Times, c.Times[row:row+take]...)
		}
		row += take
		if had+take == VectorRows {
			if err := r.flush(visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader[T]) flush(visit Push[T]) error {
	v := r.vector
	if len(v.Rows) == 0 {
		return nil
	}
	r.vector = Vector[T]{v.Rows[:0], v.Times[:0]}
	return visit(v)
}
