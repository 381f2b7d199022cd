package flow

import (
	"slices"
	"unsafe"

	"github.com/weirstream/weir/internal/block"
	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/table"
)

// A Router returns, for one task, the function that sets the key group of each row, out of groups.
type Router[T any] func(t *plan.Task, groups int) func(dst []int32, rows []T)

// Keys returns the codec of a key type, or refuses the graph.
func Keys[K comparable]() *codec.Key[K] { return plan.Must(codec.KeyFor[K]()) }

// ByKey routes pairs by the fixed hash of their keys.
func ByKey[K comparable, V any]() Router[Pair[K, V]] {
	keys := Keys[K]()
	return func(_ *plan.Task, groups int) func([]int32, []Pair[K, V]) {
		packer := table.NewPacker(keys)
		return func(dst []int32, rows []Pair[K, V]) { table.PackPairs(packer, rows).Groups(dst, groups) }
	}
}

// Evenly deals rows out in turn. The turn restarts with each attempt, and the scheduler reruns every
// reader of an output that it recomputes, so no row is lost or doubled.
func Evenly[T any]() Router[T] {
	return func(t *plan.Task, groups int) func([]int32, []T) {
		next := int32((uint64(t.Partition) + t.Batch.ID) % uint64(groups))
		return func(dst []int32, _ []T) {
			for i := range dst {
				dst[i], next = next, next+1
				if int(next) == groups {
					next = 0
				}
			}
		}
	}
}

// A writer is the map side of a shuffle. It deals a block's worth of rows to their key groups, and
// encodes them once for all readers, by partition and group.
type writer[T any] struct {
	codec  *codec.Codec[T]
	route  func([]int32, []T)
	layout plan.Layout
	timed  bool
	pool   *block.Pool

	*dealt[T]
	sizer  block.Sizer
	blocks [][]block.Block // by partition
}

// dealt is the rows of the next block. It passes from task to task, since growing it would be much of a short one.
type dealt[T any] struct {
	count  int
	rows   [][]T     // by group
	times  [][]int64 // by group
	used   []int     // by group: how many rows the last block had
	groups []int32   // scratch
	runs   [][]T     // scratch
}

func (in Input[T]) openWriter(t *plan.Task, node int, router Router[T], timed bool) Push[T] {
	edge, layout := plan.Edge{Node: node, Input: in.index}, t.Batch.Layouts[node]
	w := &writer[T]{codec: in.codec, route: router(t, layout.Groups), layout: layout, timed: timed, pool: t.Blocks}
	if w.dealt, _ = in.spare.Get().(*dealt[T]); w.dealt == nil || w.count > 0 || len(w.rows) != layout.Groups {
		w.dealt = &dealt[T]{rows: make([][]T, layout.Groups), times: make([][]int64, layout.Groups), used: make([]int, layout.Groups)}
	}
	t.Defer(func() { in.spare.Put(w.dealt) })
	if t.Shuffled[edge] == nil { // a task shares them with its feeds
		t.Shuffled[edge] = make([][]block.Block, len(layout.Partitions))
	}
	w.blocks = t.Shuffled[edge]
	t.AtEnd(t.Graph.Nodes[edge.Node], w.flush)
	return w.push
}

func (w *writer[T]) push(v Vector[T]) error {
	w.groups = slices.Grow(w.groups[:0], len(v.Rows))[:len(v.Rows)]
	w.route(w.groups, v.Rows)
	w.count += len(v.Rows)
	deal(w.rows, w.groups, v.Rows)
	if w.timed {
		deal(w.times, w.groups, v.Times)
	}
	if w.count < w.sizer.Rows() {
		return nil
	}
	return w.flush()
}

func deal[T any](byGroup [][]T, groups []int32, rows []T) {
	rows = rows[:len(groups)]
	for i, group := range groups {
		to := &byGroup[group]
		*to = append(*to, rows[i])
	}
}

func (w *writer[T]) flush() (err error) {
	if w.count == 0 {
		return nil
	}
	whole, ends := w.index()
	if whole.Record, err = w.codec.Pack(w.runs...); err != nil {
		return fault.Permanent(err)
	}
	w.sizer.Observe(whole, unsafe.Sizeof(w.runs[0][0]))
	w.reset(w.sizer.Rows())
	run, row, fits := 0, 0, w.pool.Fits(whole.Bytes())
	for partition, end := range ends {
		if end == run {
			continue
		}
		part := whole.Slice(run, end, row)
		run, row = end, row+int(part.Record.NumRows())
		if fits {
			w.blocks[partition] = append(w.blocks[partition], part)
		} else if w.blocks[partition], err = w.pool.Spill(w.blocks[partition], part); err != nil {
			return err
		}
	}
	return nil
}

// index fills w.runs, and returns the block without its record, and where the runs of each partition end.
func (w *writer[T]) index() (b block.Block, ends []int) {
	b.Runs, ends, w.runs = make([]block.Run, 0, min(len(w.rows), w.count)), make([]int, len(w.blocks)), w.runs[:0]
	if w.timed {
		b.Times = make([]int64, 0, w.count)
	}
	for partition, groups := range w.layout.Partitions {
		for _, group := range groups {
			if rows := w.rows[group]; len(rows) > 0 {
				b.Runs = append(b.Runs, block.Run{Group: int32(group), Rows: int32(len(rows))})
				w.runs, b.Times = append(w.runs, rows), append(b.Times, w.times[group]...)
			}
		}
		ends[partition] = len(b.Runs)
	}
	return b, ends
}

// reset empties the groups. It frees their memory if rows have crowded into one after another, which
// would leave room for a whole block in each.
func (d *dealt[T]) reset(blockRows int) {
	room := 0
	for group, rows := range d.rows {
		if len(rows) < d.used[group] { // each row that is left from an earlier block may pin a buffer of input
			clear(rows[len(rows):d.used[group]])
		}
		d.used[group] = len(rows)
		d.rows[group], d.times[group], room = rows[:0], d.times[group][:0], room+cap(rows)
	}
	if room > 4*max(blockRows, VectorRows) {
		clear(d.rows)
		clear(d.times)
		clear(d.used)
	}
	d.count = 0
}
