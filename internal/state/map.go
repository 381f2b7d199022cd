package state

import (
	"iter"
	"unsafe"

	"github.com/weirstream/weir/internal/table"
)

// A Map is one kind of state of one key group. Its keys need not be the keys that rows are routed
// by: an operator may keep (key, window) or (key, page) entries in the group of key. Every entry
// that is edited is written whole to the checkpoint, so large values should be split into pages.
//
// Pointers to values are valid until the next entry is added. At the end of the group's batch,
// edited values are copied, so they may share memory with rows until then.
type Map[K comparable, V any] struct {
	def    *Def[K, V]
	access *typedAccess[K, V] // the running task's
	table  table.Table[V]
	pages  *pages // nil unless the map has been moved to disk
	edited bool   // since its pages were written
	timers timers

	changed  bitset // edited in this batch
	unsaved  bitset // edited in an earlier batch, and in no delta yet
	saved    bitset // in the checkpoint, so that deleting them must be logged
	outdated bitset // not written yet by the rewriting that is under way
	// numbered entries are in the checkpoint with their IDs for numbers. Those of a map with pages
	// never are, since their IDs do not last.
	numbered  bitset
	numbering *numbering // of the checkpoint, from a restore until the map is first used
	removed   []K
	ids       []table.ID // scratch
}

// Len returns the number of entries.
func (m *Map[K, V]) Len() int {
	if m.pages == nil {
		return m.table.Len()
	}
	return m.table.Len() + m.pages.keys
}

func (m *Map[K, V]) find(key K) table.ID {
	if m.pages != nil {
		m.need(m.access.packer.PackOne(key))
	}
	return table.FindOne(&m.table, m.access.packer, key)
}

// Get returns the value of key, for reading only, or nil.
func (m *Map[K, V]) Get(key K) *V {
	if id := m.find(key); id != table.Missing {
		return m.table.Value(id)
	}
	return nil
}

// Edit returns the value of key for changing, and adds it as a zero value if it is fresh.
func (m *Map[K, V]) Edit(key K) (value *V, fresh bool) {
	id := m.edit(m.access.packer.PackOne(key))[0]
	return m.table.Value(max(id, -id)), id < 0
}

// EditAll is Edit for the keys of many rows, and much faster. It returns their entries as
// [table.Table.Insert] does, valid until the next call on any Map of this Def.
func EditAll[K comparable, V, W any](m *Map[K, V], rows []table.Pair[K, W]) []table.ID {
	return m.edit(table.PackPairs(m.access.packer, rows))
}

func (m *Map[K, V]) edit(keys *table.Keys) []table.ID {
	ids := m.table.Insert(m.need(keys))
	m.makeRoom()
	m.changed.setAll(ids, len(m.table.Values())-1)
	return ids
}

// Table gives access to the values of entries that EditAll returned. It lacks those that are on disk.
func (m *Map[K, V]) Table() *table.Table[V] { return &m.table }

// ReserveLikeNeighbour makes room for as many entries as the task's last group ended with, but for no more
// than rows new ones. Groups are much alike, so this spares all but the first the steps of growing.
func (m *Map[K, V]) ReserveLikeNeighbour(rows int) {
	if n := min(m.access.lastLen-m.table.Len(), rows); n > m.table.Len() && m.pages == nil {
		m.table.Reserve(n + n/8)
	}
}

// LendKeys is [table.Table.LendKeys], unless the map is on disk and its table lasts only for the batch.
func (m *Map[K, V]) LendKeys() {
	if m.pages == nil {
		m.table.LendKeys()
	}
}

// Delete removes key and its timer, if it is there.
func (m *Map[K, V]) Delete(key K) {
	if id := m.find(key); id != table.Missing {
		m.DeleteEntry(id)
	}
}

func (m *Map[K, V]) forget(id table.ID) {
	m.unmark(id)
	m.timers.set(id, Never)
	m.table.Delete(id)
}

func (m *Map[K, V]) unmark(id table.ID) {
	m.edited = true
	m.changed.unset(id)
	m.unsaved.unset(id)
	m.saved.unset(id)
	m.numbered.unset(id)
	m.outdated.unset(id)
}

// All yields every entry, for reading only. The loop may edit and delete entries, but not add any.
func (m *Map[K, V]) All() iter.Seq2[K, *V] {
	return func(yield func(K, *V) bool) {
		var key K
		for id := range m.Entries() {
			table.KeyOf(&m.table, m.access.packer, id, &key)
			if !yield(key, m.table.Value(id)) {
				return
			}
		}
	}
}

// Changed yields the entries that were edited in this batch.
func (m *Map[K, V]) Changed() iter.Seq[table.ID] { return m.changed.all() }

// ChangedVectors is Changed, some entries at a time.
func (m *Map[K, V]) ChangedVectors() iter.Seq[[]table.ID] { return m.changed.vectors(&m.ids) }

// AppendRows is AppendRow for many entries, and much faster.
func (m *Map[K, V]) AppendRows(dst []table.Pair[K, V], ids []table.ID) []table.Pair[K, V] {
	return table.AppendRows(dst, &m.table, m.access.packer, ids)
}

// AppendRow appends the key and value of an entry. What the value points to is not changed by later
// batches, since the map keeps a copy.
func (m *Map[K, V]) AppendRow(dst []table.Pair[K, V], id table.ID) []table.Pair[K, V] {
	return m.AppendRows(dst, []table.ID{id})
}

// Schedule sets the one timer of an entry that has been edited. [Never] cancels the timer. What the
// time means, event time or batch time, is up to the operator.
func (m *Map[K, V]) Schedule(id table.ID, at int64) { m.timers.set(id, at) }

// Due yields the keys whose timers are at or before until, with their times, earliest first. Each
// timer is cancelled as it fires. The loop may change the map freely, and set timers that are due.
func (m *Map[K, V]) Due(until int64) iter.Seq2[K, int64] {
	return func(yield func(K, int64) bool) {
		var key K
		for id, at := range m.DueEntries(until) {
			m.KeyOf(id, &key)
			if !yield(key, at) {
				return
			}
		}
	}
}

// NextDue returns the time of the earliest timer, or Never.
func (m *Map[K, V]) NextDue() int64 { return min(m.timers.next(), m.pages.earliest()) }

func (m *Map[K, V]) size() Size {
	size := Size{Keys: int64(m.Len()), Timers: int64(m.timers.count), Bytes: m.table.Bytes() + m.timers.bytes()}
	if !m.def.values.Flat() {
		size.Bytes += int64(m.table.Len()) * m.def.rowBytes.Load()
	}
	if m.pages != nil {
		size.Timers += int64(m.pages.timers)
		size.Bytes += int64(len(m.pages.all)) * int64(unsafe.Sizeof(page{}))
	}
	return size
}
