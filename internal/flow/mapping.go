package flow

import "github.com/weirstream/weir/internal/plan"

// ApplyOneToOne is [Apply] for a step that gives exactly one result for each row. Event times then
// need no tracking, so it still works a vector at a time.
func ApplyOneToOne[T, U any](in Of[T], step Step[T, U]) Of[U] {
	return applyTimed(in, step, func(dst *Vector[U], v Vector[T]) (err error) {
		dst.Rows, err = step(dst.Rows[:0], v.Rows)
		dst.Times = v.Times
		return err
	})
}

// Filter is [Apply] for [Keeping], and works a vector at a time on rows with event times too.
func Filter[T any](in Of[T], keep func(T) bool) Of[T] {
	return applyTimed(in, Keeping(keep), func(dst *Vector[T], v Vector[T]) error {
		rows, times := dst.Rows[:0], dst.Times[:0]
		for i, row := range v.Rows {
			if keep(row) {
				rows, times = append(rows, row), append(times, v.Times[i])
			}
		}
		*dst = Vector[T]{rows, times}
		return nil
	})
}

// Keeping returns the step that keeps the rows for which keep is true.
func Keeping[T any](keep func(T) bool) Step[T, T] {
	return func(dst, rows []T) ([]T, error) {
		for _, row := range rows {
			if keep(row) {
				dst = append(dst, row)
			}
		}
		return dst, nil
	}
}

// applyTimed is Apply, with timed in the place of step for rows that have event times. That overwrites
// dst with what a whole vector turns into.
func applyTimed[T, U any](in Of[T], step Step[T, U], timed func(dst *Vector[U], v Vector[T]) error) Of[U] {
	in.Head()
	if !in.node.Timed {
		return Apply(in, step)
	}
	result := Narrow(in, func(t *plan.Task, n *plan.Node, next Push[U]) Push[T] {
		guard := NewGuard[T](t, n)
		if guard.catches {
			return rowByRow(step, NewOut(next), guard)
		}
		var out Vector[U]
		return func(v Vector[T]) error {
			if err := timed(&out, v); err != nil {
				return guard.failed(err)
			}
			return next(out)
		}
	})
	result.node.Timed = true
	return result
}
