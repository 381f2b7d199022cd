package flow

import (
	"iter"

	"github.com/weirstream/weir/internal/plan"
)

// A Step appends to dst what rows turn into. What a row turns into depends on that row alone.
type Step[T, U any] func(dst []U, rows []T) ([]U, error)

// stepRows is how many rows a Step gets at a time, so that one that multiplies them stays in cache.
const stepRows = 256

// Rowwise adds an operator that treats each row by itself. It carries event times across, and
// applies the error policy. open is called once in each task.
func Rowwise[T, U any](in Of[T], open func(*plan.Task) Step[T, U]) Of[U] {
	result := Narrow(in, func(t *plan.Task, n *plan.Node, next Push[U]) Push[T] {
		step, out, guard := open(t), NewOut(next), NewGuard[T](t, n)
		if n.Timed || guard.catches {
			return rowByRow(step, out, guard)
		}
		return func(v Vector[T]) (err error) {
			for from := 0; from < len(v.Rows); from += stepRows {
				if out.Rows, err = step(out.Rows, v.Rows[from:min(from+stepRows, len(v.Rows))]); err != nil {
					return guard.failed(err)
				}
				out.Spill()
			}
			return out.Flush()
		}
	})
	result.node.Timed = in.node.Timed
	return result
}

// rowByRow gives step one row at a time, and so knows which row each result or error comes from.
func rowByRow[T, U any](step Step[T, U], out *Out[U], guard Guard[T]) Push[T] {
	var row []T
	call := func() error {
		rows, err := step(out.Rows, row)
		if err == nil {
			out.Rows = rows
		}
		return err
	}
	return func(v Vector[T]) error {
		for i := range v.Rows {
			row = v.Rows[i : i+1]
			if _, err := guard.Try(&v.Rows[i], call); err != nil {
				return err
			}
			for v.Times != nil && len(out.Times) < len(out.Rows) {
				out.Times = append(out.Times, v.Times[i])
			}
			out.Spill()
		}
		return out.Flush()
	}
}

// Apply is Rowwise for a step that needs nothing of its task.
func Apply[T, U any](in Of[T], step Step[T, U]) Of[U] {
	return Rowwise(in, func(*plan.Task) Step[T, U] { return step })
}

// Pull lets consume range over a task's rows as they are pushed, by running it as a coroutine. It is
// run even if there are no rows, and to its end when n is flushed.
func Pull[T any](t *plan.Task, n *plan.Node, consume func(rows iter.Seq[T]) error) Push[T] {
	var (
		pending []T
		ended   bool
		err     error
	)
	resume, stop := iter.Pull(func(suspend func(struct{}) bool) {
		defer func() {
			if r := recover(); r != nil && r != (abandoned{}) {
				err = plan.Panicked(r) // here, while the user's frames are still on the stack
			}
		}()
		err = consume(func(yield func(T) bool) {
			for len(pending) > 0 || !ended {
				if len(pending) == 0 {
					if !suspend(struct{}{}) {
						panic(abandoned{})
					}
					continue
				}
				row := pending[0]
				pending = pending[1:]
				if !yield(row) {
					return
				}
			}
		})
	})
	t.Defer(stop)
	t.AtEnd(n, func() error {
		pending, ended = nil, true
		resume()
		return err
	})
	return func(v Vector[T]) error {
		pending = v.Rows
		resume()
		return err
	}
}

// abandoned unwinds the user's loop when its task fails, so that it never takes part of a partition
// for the whole.
type abandoned struct{}
