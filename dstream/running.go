package dstream

import (
	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
)

// RunningReduceByKey keeps, for each key, the merge of all its values since the job first started.
// Each batch has one row for each key that got a value in it. reduce must be associative; it gets
// the earlier value first.
func RunningReduceByKey[K comparable, V any](s DStream[Pair[K, V]], reduce func(V, V) V) DStream[Pair[K, V]] {
	fold := flow.Reducing[K](reduce)
	return running(flow.Combine(s.flow(), fold), fold)
}

// RunningCountByValue counts how often each distinct row has occurred since the job first started.
// Each batch has the counts that changed in it.
func RunningCountByValue[T comparable](s DStream[T]) DStream[Pair[T, int64]] {
	return running(flow.Combine(s.flow(), flow.Counting[T]()), flow.Reducing[T](Sum[int64]))
}

// Sum adds two numbers. It is the most common reduce function.
func Sum[N ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64](a, b N) N {
	return a + b
}

func running[K comparable, V any](partial flow.Of[Pair[K, V]], fold flow.Fold[Pair[K, V], K, V]) DStream[Pair[K, V]] {
	k := flow.NewKeyed[Pair[K, V]]()
	input, totals := flow.ShuffleByKey(k, partial), flow.State[K, V](k, "running reduce")
	k.Node.Queryable = true
	return DStream[Pair[K, V]](k.Run(func(_ *plan.Task, out *flow.Out[Pair[K, V]]) func(*flow.Group) error {
		var m *state.Map[K, V]
		add := func(v flow.Vector[Pair[K, V]]) error {
			fold.Into(m.Table(), state.EditAll(m, v.Rows), v.Rows)
			return nil
		}
		return func(g *flow.Group) error {
			m = totals.In(g)
			m.LendKeys()
			err := input.Each(g, add)
			for ids := range m.ChangedVectors() {
				out.Rows = m.AppendRows(out.Rows, ids)
				out.Spill()
			}
			return err
		}
	}))
}
