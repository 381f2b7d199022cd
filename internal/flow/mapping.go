package flow

import "github.com/weirstream/weir/internal/plan"

// ApplyOneToOne is [Apply] for a step that gives exactly one result for each row. Event times then
// need no tracking, so it still works a vector at a time.
func ApplyOneToOne[T, U any](in Of[T], step Step[T, U]) Of[U] {
	in.Head()
	if !in.node.Timed {
		return Apply(in, step)
	}
	result := Narrow(in, func(t *plan.Task, n *plan.Node, next Push[U]) Push[T] {
		guard := NewGuard[T](t, n)
		if guard.catches {
			return rowByRow(step, NewOut(next), guard)
		}
		var rows []U
		return func(v Vector[T]) (err error) {
			if rows, err = step(rows[:0], v.Rows); err != nil {
				return guard.failed(err)
			}
			return next(Vector[U]{rows, v.Times})
		}
	})
	result.node.Timed = true
	return result
}
