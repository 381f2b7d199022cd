// Package table is the engine's one hash table, used for combining, joins, lookups and state.
//
// Its cost is cache misses, so it is built to have few and to overlap them. Entries are dense, in
// the order they came, which keeps frequent keys together; short keys lie in their entries, so the
// garbage collector has nothing to trace; and lookups go a vector at a time, in passes whose loads
// do not depend on each other.
//
// The loops over keys are not generic, since Go often fails to inline calls in generic code that
// another package instantiates.
package table

import (
	"iter"
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/weirstream/weir/internal/codec"
)

// An ID names an entry for as long as its key is in the table. IDs are small and start at 1.
type ID int32

// Missing is the ID of a key that is not in the table. Its value is the zero value.
const Missing ID = 0

// A Table maps keys to values. The zero value is empty. Only Find and reads may run concurrently.
type Table[V any] struct {
	index  index
	values []V // by ID
}

// Len returns the number of keys.
func (t *Table[V]) Len() int { return max(len(t.index.keys)-1, 0) - len(t.index.free) }

// Bytes returns the memory of the table itself, without what its values point to.
func (t *Table[V]) Bytes() int64 {
	x := &t.index
	return int64(4*len(x.slots) + 16*cap(x.keys) + cap(x.arena) + cap(t.values)*int(unsafe.Sizeof(t.values[0])))
}

// Used returns the part of Bytes that entries take. Unlike the rest, it goes with Clear.
func (t *Table[V]) Used() int64 {
	return int64(len(t.index.arena) + t.Len()*(8+16+int(unsafe.Sizeof(t.values[0]))))
}

// Value points to an entry's value until the next Insert.
func (t *Table[V]) Value(id ID) *V { return &t.values[id] }

// Values returns the values by ID, until the next Insert.
func (t *Table[V]) Values() []V { return t.values }

// KeyOf sets dst to the key of an entry.
func KeyOf[K comparable, V any](t *Table[V], p *Packer[K], id ID, dst *K) {
	p.unpack(&t.index, []ID{id}, unsafe.Pointer(dst), 0)
}

// AppendRows appends the keys and values of entries.
func AppendRows[K comparable, V any](dst []Pair[K, V], t *Table[V], p *Packer[K], ids []ID) []Pair[K, V] {
	had := len(dst)
	dst = slices.Grow(dst, len(ids))[:had+len(ids)]
	rows, values := dst[had:][:len(ids)], t.values
	for i, id := range ids {
		rows[i].Value = values[id]
	}
	p.unpack(&t.index, ids, unsafe.Pointer(unsafe.SliceData(rows)), unsafe.Sizeof(rows[0]))
	return dst
}

// All yields every entry. The loop may delete entries.
func (t *Table[V]) All() iter.Seq[ID] { return t.index.all() }

// Pick returns an entry that only looks random, since a number decides it. In a table that is mostly
// vacant it may give up, and return Missing.
func (t *Table[V]) Pick(number uint64) ID {
	for try := range uint64(32) {
		if id := (key{number, try}).bucket(pageSeed, len(t.index.keys)); t.index.keys[id].hi != vacantTag {
			return ID(id)
		}
	}
	return Missing
}

// Vectors yields every entry, some at a time.
func (t *Table[V]) Vectors() iter.Seq[[]ID] { return t.index.vectors() }

// Find returns the ID of each key, or Missing. The result is valid until ks is next used.
func (t *Table[V]) Find(ks *Keys) []ID { return t.index.find(ks) }

// FindOne is Find for a single key.
func FindOne[K comparable, V any](t *Table[V], p *Packer[K], k K) ID {
	if p.kind == codec.KeyWord {
		return t.index.findWord(*(*uint64)(unsafe.Pointer(&k)))
	}
	return t.Find(p.PackOne(k))[0]
}

// Insert is Find, but adds the missing keys with zero values. For the row that added a key the
// result is negative: -id.
func (t *Table[V]) Insert(ks *Keys) []ID {
	ids := t.index.insert(ks)
	t.fitValues()
	return ids
}

// Reserve makes room for n more keys.
func (t *Table[V]) Reserve(n int) {
	t.index.reserve(n)
	t.fitValues()
}

func (t *Table[V]) fitValues() {
	keys := t.index.keys
	if len(keys) > cap(t.values) {
		t.growValues(cap(keys))
	}
	t.values = t.values[:len(keys)]
}

// ReserveValues makes sure that adding n more keys moves no value.
func (t *Table[V]) ReserveValues(n int) {
	if want := max(len(t.values), 1) + n; want > cap(t.values) {
		t.growValues(want + want/8)
	}
}

func (t *Table[V]) growValues(capacity int) {
	t.values = append(makeLarge[V](0, capacity), t.values...)
}

// AppendPages appends the page of each entry, as [Keys.Pages] gives it.
func (t *Table[V]) AppendPages(dst []int32, ids []ID, n int) []int32 {
	for _, id := range ids {
		dst = append(dst, t.index.keys[id].bucket(pageSeed, n))
	}
	return dst
}

// Warm reads the table from end to end if that is quicker than the cache misses of the given number
// of lookups would be.
func (t *Table[V]) Warm(lookups int) {
	const line, cache = 64, 8 << 20
	if size := t.Bytes(); size <= cache && int64(lookups)*2*line >= size {
		touch(unsafe.Pointer(unsafe.SliceData(t.index.slots)), 4*len(t.index.slots))
		touch(unsafe.Pointer(unsafe.SliceData(t.index.keys)), 16*len(t.index.keys))
		touch(unsafe.Pointer(unsafe.SliceData(t.values)), len(t.values)*int(unsafe.Sizeof(t.values[0])))
	}
}

//go:noinline
func touch(memory unsafe.Pointer, size int) (sum byte) {
	for at := 0; at < size; at += 64 {
		sum += *(*byte)(unsafe.Add(memory, at))
	}
	return sum
}

// LendKeys makes the keys that are read point into the table, and not be copies, until it next removes
// one. Any of them keeps the memory of all alive, so this is for a table that lasts and only grows.
func (t *Table[V]) LendKeys() { t.index.lends = !cpu.IsBigEndian }

// Delete removes an entry. A later Insert may reuse its ID.
func (t *Table[V]) Delete(id ID) {
	t.index.delete(id)
	clear(t.values[id : id+1])
}

// DeleteAll is Delete for many distinct entries.
func (t *Table[V]) DeleteAll(ids []ID) {
	t.index.deleteAll(ids)
	var zero V
	for _, id := range ids {
		t.values[id] = zero
	}
}

// Clear removes all keys, in time proportional to their number, and keeps the memory if they
// filled a fair part of it.
func (t *Table[V]) Clear() {
	x := &t.index
	if len(x.slots) > 64*len(x.keys)+256 || x.slots == nil {
		*t = Table[V]{}
		return
	}
	x.own()
	clear(x.slots)
	clear(t.values)
	*t = Table[V]{index{slots: x.slots, keys: x.keys[:1]}, t.values[:1]}
}
