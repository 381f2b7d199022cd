package dstream

import (
	"context"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
)

// A Table is a map that the driver loads and broadcasts, for [Lookup]. Each batch sees one version
// of it on all executors.
type Table[K comparable, V any] struct{ broadcast *flow.Broadcast[K, V] }

// NewTable declares a table. load runs on the driver and calls put for each entry, from one
// goroutine; a later entry replaces an earlier one with the same key. The job waits for the first
// load, and stops if it fails.
func NewTable[K comparable, V any](job *Job, name string, load func(ctx context.Context, put func(K, V)) error) Table[K, V] {
	return Table[K, V]{flow.NewBroadcast(job.plan(), name, load)}
}

// Refresh has the table loaded again, in the background, a period after each load. If a load fails,
// that is logged and the last good version stays in use.
func (t Table[K, V]) Refresh(period time.Duration) Table[K, V] {
	if period <= 0 {
		plan.Refuse("the period %s is not positive", period)
	}
	t.broadcast.Table.Refresh = period
	return t
}

// Lookup finds each row's key in a table, with no shuffle, and gives what join makes of the two. If
// the key is not there, found is false and value is zero.
func Lookup[T any, K comparable, V, U any](s DStream[T], table Table[K, V], key func(T) K, join func(row T, value V, found bool) U) DStream[U] {
	if table.broadcast == nil {
		plan.Refuse("the table is a zero value; make one with NewTable")
	}
	return DStream[U](flow.Rowwise(s.flow(), func(t *plan.Task) flow.Step[T, U] {
		finder := table.broadcast.Finder(t)
		var buffer []K
		return func(dst []U, rows []T) ([]U, error) {
			buffer = slices.Grow(buffer[:0], len(rows))
			keys := buffer[:len(rows)]
			for i, row := range rows {
				keys[i] = key(row)
			}
			numbers, values, err := finder.Find(keys)
			had := len(dst)
			dst = slices.Grow(dst, len(numbers))[:had+len(numbers)]
			for i, joined := 0, dst[had:]; i < len(joined); i++ {
				joined[i] = join(rows[i], values[numbers[i]], numbers[i] != 0)
			}
			return dst, err
		}
	}))
}
