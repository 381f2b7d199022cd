package flow

import (
	"fmt"

	"github.com/goccy/go-json"

	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/plan"
)

// A Guard applies an operator's error policy to calls of the user's function.
type Guard[T any] struct {
	task    *plan.Task
	node    *plan.Node
	catches bool
}

// NewGuard returns the guard of n in a task.
func NewGuard[T any](t *plan.Task, n *plan.Node) Guard[T] {
	return Guard[T]{t, n, n.OnError == plan.DeadLetter || n.OnError == plan.Inherit && t.OnError == plan.DeadLetter}
}

// Catches reports whether the task goes on after a call fails, so that what the call did must be undone.
func (g Guard[T]) Catches() bool { return g.catches }

// Try calls the user's function on a row, and reports whether it succeeded. If it fails or panics,
// the row becomes a dead letter or the task ends, as the policy says. call must not push rows.
func (g Guard[T]) Try(row *T, call func() error) (ok bool, err error) {
	if !g.catches {
		err = call()
		return err == nil, g.failed(err)
	}
	if err = plan.Protect(call); err == nil {
		return true, nil
	}
	if g.task.Context.Err() != nil || fault.IsTransient(err) {
		return false, err
	}
	return false, g.task.Reject(g.node, plan.Letter{Position: g.task.Position(), Error: err.Error(), Raw: Describe(*row)})
}

func (g Guard[T]) failed(err error) error {
	if err == nil || fault.IsTransient(err) {
		return err
	}
	return fault.Permanent(err)
}

// Describe renders a row for a dead letter: text as it is, anything else as JSON if it can be.
func Describe[T any](row T) []byte {
	switch row := any(row).(type) {
	case string:
		return []byte(row)
	case []byte:
		return row
	}
	if text, err := json.Marshal(row); err == nil {
		return text
	}
	return fmt.Appendf(nil, "%+v", row)
}
