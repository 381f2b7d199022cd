package stateful

import (
	"encoding/binary"
	"time"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
)

// An index is a signed number in seven bytes, so that with a key of eight it still lies inside a
// table's entry. That is enough for every microsecond of event time.
type index [7]byte

func indexOf(n int64) index {
	var bytes [8]byte
	binary.LittleEndian.PutUint64(bytes[:], uint64(n))
	return index(bytes[:7])
}

func (i index) number() int64 {
	low, high := binary.LittleEndian.Uint32(i[:]), binary.LittleEndian.Uint32(i[3:])
	return int64(int32(high))<<24 | int64(low)
}

// A paneKey names one of a key's numbered entries, such as a slice of its time.
type paneKey[K comparable] struct {
	Key  K
	Pane index
}

// A grid cuts time into numbered panes. It remembers the last pane found, from..to, and the one after it,
// as the next row is usually in the same.
type grid struct {
	width, offset int64
	from, to      int64
	last, next    index
}

func newGrid(width, offset time.Duration) grid {
	return grid{width: int64(width), offset: int64(offset)}
}

// floor returns the start of the pane that t is in.
func (g *grid) floor(t int64) int64 { return plan.Floor(t-g.offset, time.Duration(g.width)) + g.offset }

func (g *grid) start(pane index) int64 { return pane.number()*g.width + g.offset }

func (g *grid) find(t int64) index {
	if t < g.from || t >= g.to {
		g.enter(t)
	}
	return g.last
}

func (g *grid) enter(t int64) {
	g.from = g.floor(t)
	number := (g.from - g.offset) / g.width
	g.to, g.last, g.next = g.from+g.width, indexOf(number), indexOf(number+1)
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
