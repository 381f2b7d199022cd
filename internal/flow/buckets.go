package flow

import (
	"math/bits"
	"slices"

	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/table"
)

// Buckets gathers values by the table entries of their keys, with one allocation for all of them.
// The zero value is empty.
type Buckets[K, V any] struct {
	ids    []table.ID
	values []V
	starts []int // by ID, in sorted
	sorted []V
}

// Add adds the values of rows. ids are as [table.Table.Insert] returns them.
func (b *Buckets[K, V]) Add(ids []table.ID, rows []Pair[K, V]) {
	for i, id := range ids {
		b.ids, b.values = append(b.ids, max(id, -id)), append(b.values, rows[i].Value)
	}
}

// Seal makes what was added since the last Seal available to Of.
func (b *Buckets[K, V]) Seal() {
	b.starts = b.starts[:0]
	if len(b.ids) == 0 {
		return
	}
	starts := append(b.starts, make([]int, slices.Max(b.ids)+2)...)
	for _, id := range b.ids {
		starts[id]++
	}
	for id := 1; id < len(starts); id++ {
		starts[id] += starts[id-1]
	}
	b.sorted = make([]V, len(b.values))
	for i, id := range slices.Backward(b.ids) {
		starts[id]--
		b.sorted[starts[id]] = b.values[i]
	}
	b.ids, b.values, b.starts = b.ids[:0], b.values[:0], starts
}

// Of returns the values of an entry in the order in which they came, or nil. The caller may keep them.
func (b *Buckets[K, V]) Of(id table.ID) []V {
	if int(id)+1 >= len(b.starts) || b.starts[id] == b.starts[id+1] {
		return nil
	}
	return slices.Clip(b.sorted[b.starts[id]:b.starts[id+1]])
}

// A Grouper numbers keys, so that the [Buckets] of several inputs agree. It is for one task.
type Grouper[K comparable] struct {
	packer *table.Packer[K]
	table  table.Table[struct{}]
}

// NewGrouper returns an empty Grouper.
func NewGrouper[K comparable](keys *codec.Key[K]) *Grouper[K] {
	return &Grouper[K]{packer: table.NewPacker(keys)}
}

// Fill seals b with the rows that each pushes.
func Fill[K comparable, V any](g *Grouper[K], b *Buckets[K, V], each func(Push[Pair[K, V]]) error) error {
	defer b.Seal()
	return each(func(v Vector[Pair[K, V]]) error {
		b.Add(g.table.Insert(table.PackPairs(g.packer, v.Rows)), v.Rows)
		return nil
	})
}

// Drain visits the keys in the order in which they first came, and forgets them.
func (g *Grouper[K]) Drain(visit func(K, table.ID)) {
	if g.table.Len() == 0 {
		return
	}
	var key K
	for id := range g.table.All() {
		table.KeyOf(&g.table, g.packer, id, &key)
		visit(key, id)
	}
	g.table.Clear()
}

// Collecting returns, for one task, what adds to out the values of each key that each pushes.
func Collecting[K comparable, V any](keys *codec.Key[K], out *Out[Pair[K, []V]]) func(each func(Push[Pair[K, V]]) error) error {
	grouper, values := NewGrouper(keys), new(Buckets[K, V])
	return func(each func(Push[Pair[K, V]]) error) error {
		if err := Fill(grouper, values, each); err != nil {
			return err
		}
		grouper.Drain(func(key K, id table.ID) { out.Add(Pair[K, []V]{Key: key, Value: values.Of(id)}) })
		return nil
	}
}

// Of binds Each to a group.
func (in Input[T]) Of(g *Group) func(Push[T]) error {
	return func(visit Push[T]) error { return in.Each(g, visit) }
}

// Whole routes all rows of a partition to one key group, so that they keep their order. Reversing the
// bits of the partition's number spreads any few of them over the whole range of groups.
func Whole[T any]() Router[T] {
	return func(t *plan.Task, groups int) func([]int32, []T) {
		return always[T](int32(uint64(bits.Reverse32(uint32(t.Root.ID+t.Partition))) * uint64(groups) >> 32))
	}
}

// Cloner returns what makes deep copies of T, or refuses the graph if T cannot be stored.
func Cloner[T any]() func(T) T { return owning(func(v T) T { return v }) }
