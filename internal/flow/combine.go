package flow

import (
	"sync"

	"github.com/weirstream/weir/internal/block"
	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/table"
)

// A Fold says how rows add up, by key, to values of type C. It works a vector at a time.
type Fold[T any, K comparable, C any] struct {
	Keys func(p *table.Packer[K], rows []T) *table.Keys
	// Into adds each row to its entry. ids are as [table.Table.Insert] returns them.
	Into func(t *table.Table[C], ids []table.ID, rows []T)
	// Alone returns the rows as values of their own. It may use buffer.
	Alone func(buffer []Pair[K, C], rows []T) []Pair[K, C]
}

// Counting counts rows.
func Counting[K comparable]() Fold[K, K, int64] {
	return Fold[K, K, int64]{
		Keys: (*table.Packer[K]).Pack,
		Into: func(t *table.Table[int64], ids []table.ID, _ []K) {
			counts := t.Values()
			for _, id := range ids {
				counts[max(id, -id)]++
			}
		},
		Alone: func(buffer []Pair[K, int64], rows []K) []Pair[K, int64] {
			for _, key := range rows {
				buffer = append(buffer, Pair[K, int64]{Key: key, Value: 1})
			}
			return buffer
		},
	}
}

// Combining makes a key's value from its first row with create, and adds later rows with add.
func Combining[K comparable, V, C any](create func(V) C, add func(C, V) C) Fold[Pair[K, V], K, C] {
	first := owning(create)
	return Fold[Pair[K, V], K, C]{
		Keys: table.PackPairs[K, V],
		Into: func(t *table.Table[C], ids []table.ID, rows []Pair[K, V]) {
			values, rows := t.Values(), rows[:len(ids)]
			for i, id := range ids {
				if id < 0 {
					values[-id] = first(rows[i].Value)
				} else {
					values[id] = add(values[id], rows[i].Value)
				}
			}
		},
		Alone: func(buffer []Pair[K, C], rows []Pair[K, V]) []Pair[K, C] {
			for i := range rows {
				buffer = append(buffer, Pair[K, C]{Key: rows[i].Key, Value: create(rows[i].Value)})
			}
			return buffer
		},
	}
}

// owning makes create's result a copy, since add may change it while other operators see the row.
func owning[V, C any](create func(V) C) func(V) C {
	values := plan.Must(codec.For[C]())
	if values.Flat() {
		return create
	}
	return func(v V) C {
		c := create(v)
		values.Detach(&c)
		return c
	}
}

// Reducing is Combining where rows and values have the same type.
func Reducing[K comparable, V any](reduce func(V, V) V) Fold[Pair[K, V], K, V] {
	fold := Combining[K](func(v V) V { return v }, reduce)
	fold.Alone = func(_, rows []Pair[K, V]) []Pair[K, V] { return rows }
	return fold
}

// A Folder is a table that rows are folded into.
type Folder[T any, K comparable, C any] struct {
	fold   Fold[T, K, C]
	packer *table.Packer[K]
	table  table.Table[C]
}

// NewFolder returns an empty Folder, for one task.
func NewFolder[T any, K comparable, C any](keys *codec.Key[K], fold Fold[T, K, C]) *Folder[T, K, C] {
	return &Folder[T, K, C]{fold: fold, packer: table.NewPacker(keys)}
}

// Add folds rows in. It is a [Push].
func (f *Folder[T, K, C]) Add(v Vector[T]) error {
	f.fold.Into(&f.table, f.table.Insert(f.fold.Keys(f.packer, v.Rows)), v.Rows)
	return nil
}

// Drain moves the entries to out, in the order in which their keys first came.
func (f *Folder[T, K, C]) Drain(out *Out[Pair[K, C]]) {
	if f.table.Len() == 0 {
		return
	}
	for ids := range f.table.Vectors() {
		out.Rows = table.AppendRows(out.Rows, &f.table, f.packer, ids)
		out.Spill()
	}
	f.table.Clear()
}

// weigh estimates the size of an entry's value with what it points to, from a few of them.
func (f *Folder[T, K, C]) weigh(values *codec.Codec[C]) int64 {
	sample := f.table.Values()[1:]
	sample = sample[:min(len(sample), 16)]
	record, err := values.Encode(sample)
	if err != nil { // the shuffle will report it
		return 0
	}
	return block.Block{Record: record}.Bytes() / int64(len(sample))
}

const (
	// A map-side table is full at a quarter of the memory for shuffles, within these bounds.
	minCombined, maxCombined = 4 << 20, 32 << 20
	// Once a table has trialKeys keys or is full, combining stops if fewer than one row in worthwhile
	// finds its key there, taken over trialRows rows.
	trialKeys, trialRows, worthwhile = 32 << 10, 16 << 10, 10
)

// Combine is the map side of an aggregation. It folds the rows of each partition, so that far fewer
// are shuffled, and stops doing so when keys barely repeat. A key may come out more than once.
func Combine[T any, K comparable, C any](in Of[T], fold Fold[T, K, C]) Of[Pair[K, C]] {
	keys, values := Keys[K](), plan.Must(codec.For[C]())
	spare := sync.Pool{New: func() any { return NewFolder(keys, fold) }} // emptied tables, which have grown to fit
	return Narrow(in, func(t *plan.Task, n *plan.Node, next Push[Pair[K, C]]) Push[T] {
		folder, out := spare.Get().(*Folder[T, K, C]), NewOut(next)
		drain := func() error {
			folder.Drain(out)
			return out.Flush()
		}
		t.AtEnd(n, func() error {
			err := drain()
			spare.Put(folder)
			return err
		})
		room := min(max(t.Blocks.Limit/4, minCombined), maxCombined)
		var rows, keysBefore int
		var valueBytes int64
		var buffer []Pair[K, C]
		return func(v Vector[T]) error {
			if buffer != nil {
				return next(Vector[Pair[K, C]]{Rows: fold.Alone(buffer, v.Rows)})
			}
			_ = folder.Add(v)
			if rows == 0 && !values.Flat() { // adding cannot fail
				valueBytes = folder.weigh(values)
			}
			size := folder.table.Len()
			full := folder.table.Used()+int64(size)*valueBytes > room
			if rows += len(v.Rows); rows < trialRows && !full {
				return nil
			}
			if repeats := rows - (size - keysBefore); (size >= trialKeys || full) && repeats*worthwhile < rows {
				buffer = make([]Pair[K, C], 0, 2*VectorRows)
			}
			rows, keysBefore = 0, size
			if buffer == nil && !full {
				return nil
			}
			keysBefore = 0
			return drain()
		}
	})
}

// Aggregate gives one value for each key of a batch: fold on the map side, then merge.
func Aggregate[T any, K comparable, C any](in Of[T], fold Fold[T, K, C], merge func(C, C) C) Of[Pair[K, C]] {
	k := NewKeyed[Pair[K, C]]()
	input, keys, merging := ShuffleByKey(k, Combine(in, fold)), Keys[K](), Reducing[K](merge)
	return k.Run(func(_ *plan.Task, out *Out[Pair[K, C]]) func(*Group) error {
		folder := NewFolder(keys, merging)
		add := folder.Add
		return func(g *Group) error {
			err := input.Each(g, add)
			folder.Drain(out)
			return err
		}
	})
}
