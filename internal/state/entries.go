package state

import (
	"iter"

	"github.com/weirstream/weir/internal/table"
)

// These methods reach entries by ID, so that an operator looks a key up once however much it does
// with the entry. An ID is good until its entry is deleted, and only within the batch.

// Entries yields every entry. The loop may edit and delete entries, but not add any.
func (m *Map[K, V]) Entries() iter.Seq[table.ID] {
	m.needAll()
	return m.table.All()
}

// Find returns the entry of key, or [table.Missing].
func (m *Map[K, V]) Find(key K) table.ID { return m.find(key) }

// FindKeys is Find for many keys. The result is valid until the next lookup in any Map of this Def.
func (m *Map[K, V]) FindKeys(keys []K) []table.ID {
	return m.table.Find(m.need(m.access.packer.Pack(keys)))
}

// EditEntry is [Map.Edit], but returns the entry.
func (m *Map[K, V]) EditEntry(key K) (id table.ID, fresh bool) {
	id = m.edit(m.access.packer.PackOne(key))[0]
	return max(id, -id), id < 0
}

// EditKeys is [EditAll] for bare keys.
func (m *Map[K, V]) EditKeys(keys []K) []table.ID { return m.edit(m.access.packer.Pack(keys)) }

// Value points to the value of an entry. Call Touch before changing one that was only found.
func (m *Map[K, V]) Value(id table.ID) *V { return m.table.Value(id) }

// Touch marks an entry as edited.
func (m *Map[K, V]) Touch(id table.ID) { m.changed.set(id) }

// KeyOf sets dst to the key of an entry.
func (m *Map[K, V]) KeyOf(id table.ID, dst *K) { table.KeyOf(&m.table, m.access.packer, id, dst) }

// TimerOf returns the time of an entry's timer, or [Never].
func (m *Map[K, V]) TimerOf(id table.ID) int64 { return m.timers.at(id) }

// DeleteEntry removes an entry and its timer.
func (m *Map[K, V]) DeleteEntry(id table.ID) {
	if m.saved.has(id) {
		m.removed = append(doubled(m.removed), *new(K))
		m.KeyOf(id, &m.removed[len(m.removed)-1])
	}
	m.forget(id)
}

// DueEntries is [Map.Due], but yields entries.
func (m *Map[K, V]) DueEntries(until int64) iter.Seq2[table.ID, int64] {
	return func(yield func(table.ID, int64) bool) {
		m.needDue(until)
		for {
			id, at := m.timers.pop(until)
			if id == table.Missing {
				return
			}
			m.changed.set(id)
			if !yield(id, at) {
				return
			}
		}
	}
}

// Expire deletes the entries whose timers are at or before until.
func (m *Map[K, V]) Expire(until int64) { m.TakeDue(until, nil) }

// TakeDue is Expire, but first gives the entries to visit, earliest first, in vectors whose timers are
// equal. visit must not use the map.
func (m *Map[K, V]) TakeDue(until int64, visit func(rows []table.Pair[K, V], at int64)) {
	m.needDue(until)
	a := m.access
	if a.due = m.timers.popAll(a.due[:0], until); len(a.due) == 0 {
		return
	}
	a.dueIDs = a.dueIDs[:0]
	for _, alarm := range a.due {
		a.dueIDs = append(a.dueIDs, alarm.id)
	}
	for from, to := 0, 0; from < len(a.due); from = to {
		for to < min(from+table.VectorIDs, len(a.due)) && (visit == nil || a.due[to].at == a.due[from].at) {
			to++
		}
		a.dueRows = m.AppendRows(a.dueRows[:0], a.dueIDs[from:to])
		for i, id := range a.dueIDs[from:to] {
			if m.saved.has(id) {
				m.removed = append(doubled(m.removed), a.dueRows[i].Key)
			}
			m.unmark(id)
		}
		if visit != nil {
			visit(a.dueRows, a.due[from].at)
		}
	}
	m.table.DeleteAll(a.dueIDs)
}
