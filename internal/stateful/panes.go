package stateful

import (
	"time"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
)

// A paneKey names one of a key's numbered entries, such as a slice of its time.
type paneKey[K comparable] struct {
	Key  K
	Pane int64
}

// A grid cuts time into numbered panes. It remembers the last pane found, from..to, as the next row is
// usually in the same.
type grid struct {
	width, offset int64
	from, to      int64
	last          int64
}

func newGrid(width, offset time.Duration) grid {
	return grid{width: int64(width), offset: int64(offset)}
}

// floor returns the start of the pane that t is in.
func (g *grid) floor(t int64) int64 { return plan.Floor(t-g.offset, time.Duration(g.width)) + g.offset }

func (g *grid) start(pane int64) int64 { return pane*g.width + g.offset }

func (g *grid) find(t int64) int64 {
	if t < g.from || t >= g.to {
		g.enter(t)
	}
	return g.last
}

func (g *grid) enter(t int64) {
	g.from = g.floor(t)
	g.to, g.last = g.from+g.width, (g.from-g.offset)/g.width
}

// shufflePanes is the map side of a window: it folds the rows that are on time by key and pane, and
// sends each result to the group of its key.
func shufflePanes[K comparable, V, A, U any](k flow.Keyed[U], in flow.Of[flow.Pair[K, V]], panes grid, create func(stamped[V]) A, add func(A, stamped[V]) A) flow.Input[flow.Pair[paneKey[K], A]] {
	type row = flow.Pair[paneKey[K], stamped[V]]
	rows := flow.Narrow(onTime(in, k.Node), func(_ *plan.Task, _ *plan.Node, next flow.Push[row]) flow.Push[flow.Pair[K, V]] {
		panes := panes
		var rows []row
		return func(v flow.Vector[flow.Pair[K, V]]) error {
			rows = resize(rows, len(v.Rows))
			for i, at := range v.Times {
				r := &rows[i]
				r.Key.Key, r.Key.Pane, r.Value.Value, r.Value.Time = v.Rows[i].Key, panes.find(at), v.Rows[i].Value, at
			}
			return next(flow.Vector[row]{Rows: rows})
		}
	})
	partial := flow.Combine(rows, flow.Combining[paneKey[K]](create, add))
	return flow.ShuffleByKeyOf(k, partial, func(p *flow.Pair[paneKey[K], A]) K { return p.Key.Key })
}

// resize returns a buffer of n elements, whatever they hold.
func resize[T any](buffer []T, n int) []T {
	if n > cap(buffer) {
		return make([]T, n, max(n, 2*cap(buffer)))
	}
	return buffer[:n]
}
