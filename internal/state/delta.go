package state

import (
	"slices"
	"unsafe"

	"github.com/weirstream/weir/internal/block"
	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/table"
)

// write adds the unsaved changes of a group's map to the session's layer.
func (a *typedAccess[K, V]) write(group int, m *Map[K, V]) error {
	for _, key := range m.removed {
		a.removed.rows = append(a.removed.rows, table.Pair[K, struct{}]{Key: key})
	}
	a.removed.endRun(group, len(a.removed.rows))
	a.known.takeShared(m.unsaved, m.numbered)
	err := a.gather(group, m, &a.known, &a.updated.draft, func(ids []table.ID) {
		had, values := len(a.updated.rows), m.table.Values()
		a.updated.rows = slices.Grow(a.updated.rows, len(ids))[:had+len(ids)]
		for i, rows := 0, a.updated.rows[had:]; i < len(ids); i++ {
			rows[i].Value = values[ids[i]]
		}
	})
	if err != nil {
		return err
	}
	err = a.gather(group, m, &m.unsaved, &a.set.draft, func(ids []table.ID) { a.set.rows = m.AppendRows(a.set.rows, ids) })
	if m.pages == nil {
		m.numbered.add(m.unsaved)
	}
	m.saved.take(&m.unsaved)
	m.removed = nil
	return err
}

// gather adds entries to a draft, whose rows appendRows supplies, and flushes whenever that is full.
func (a *typedAccess[K, V]) gather(group int, m *Map[K, V], entries *bitset, d *draft, appendRows func([]table.ID)) error {
	for ids := range entries.vectors(&m.ids) {
		for len(ids) > 0 {
			some := ids[:min(len(ids), d.sizer.Rows()-len(d.Numbers))]
			ids = ids[len(some):]
			appendRows(some)
			d.add(some, &m.timers, m.pages == nil)
			if len(d.Numbers) < d.sizer.Rows() {
				continue
			}
			d.endRun(group, len(d.Numbers))
			if err := a.flush(d); err != nil {
				return err
			}
		}
	}
	d.endRun(group, len(d.Numbers))
	return nil
}

// flush writes a draft, or all for nil. Removals go first, since a key may have been added again.
func (a *typedAccess[K, V]) flush(only *draft) error {
	err := a.removed.flush(a.session, a.def.removals)
	if err == nil && only != &a.updated.draft {
		err = a.set.flush(a.session, a.def.rows)
	}
	if err == nil && only != &a.set.draft {
		err = a.updated.flush(a.session, a.def.updates)
	}
	return err
}

// A draft is the next frame, but for its rows.
type draft struct {
	Frame
	inRuns int
	sizer  block.Sizer
	whole  *mean // of an entry with its key
}

func (d *draft) add(ids []table.ID, timers *timers, numbered bool) {
	if timers.count > 0 {
		d.padTimes()
		d.Times = timers.appendTimes(d.Times, ids)
	}
	d.Numbers = append(d.Numbers, ids...)
	if !numbered {
		clear(d.Numbers[len(d.Numbers)-len(ids):])
	}
}

func (d *draft) endRun(group, rows int) {
	if rows > d.inRuns {
		d.Runs, d.inRuns = append(d.Runs, block.Run{Group: int32(group), Rows: int32(rows - d.inRuns)}), rows
	}
}

func (d *draft) padTimes() {
	for len(d.Times) < len(d.Numbers) {
		d.Times = append(d.Times, Never)
	}
}

// write adds the frame, whose record is set, to the session's layer, and starts the next.
func (d *draft) write(s *Session) error {
	if len(d.Times) > 0 {
		d.padTimes()
	}
	s.layer.Rows += d.weight(s.rewrote)
	err := s.delta.Frame(d.append)
	d.Block, d.Numbers, d.inRuns = block.Block{Runs: d.Runs[:0], Times: d.Times[:0]}, d.Numbers[:0], 0
	return err
}

// weight is the frame's size in entries of average size. An update counts for a quarter at least, for
// the time to replay it. Large entries that are rewritten count for one, or they would bring on the next rewriting.
func (d *draft) weight(rewriting bool) int64 {
	rows, bySize := d.Record.NumRows(), d.Bytes()/(d.whole.Load()+1)
	switch {
	case d.Change == Updated:
		return max(bySize, rows/4) + 1
	case d.Change == Set && !rewriting && bySize > 2*rows:
		return bySize
	}
	return rows
}

// pending gathers the rows of the next frame of one kind.
type pending[T any] struct {
	draft
	rows []T
}

func (p *pending[T]) flush(s *Session, c *codec.Codec[T]) (err error) {
	if len(p.rows) == 0 {
		return nil
	}
	if p.Record, err = c.Pack(p.rows); err != nil {
		return err
	}
	p.sizer.Observe(p.Block, unsafe.Sizeof(p.rows[0]))
	p.rows = p.rows[:0]
	return p.write(s)
}
