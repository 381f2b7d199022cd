package state

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/table"
)

// Restore rebuilds groups from their history. It holds one frame at a time, and keeps to the
// memory budget as a running job does.
func (l *Layout) Restore(ctx context.Context, s store.Store, h *History, ids []int) ([]*Group, error) {
	groups := make([]*Group, len(ids))
	for i, id := range ids {
		groups[i] = l.NewGroup(id)
	}
	return groups, l.CatchUp(ctx, s, h, groups)
}

// CatchUp brings groups that are new, or were restored from an earlier history and have not been used
// since, up to h. It reads only what they lack. After an error they are of no use.
func (l *Layout) CatchUp(ctx context.Context, s store.Store, h *History, groups []*Group) (err error) {
	var wanted GroupSet
	byID, last := make(map[int]*Group, len(groups)), h.Last()
	h = &History{Layers: h.Layers, Base: slices.Clone(h.Base)}
	for _, g := range groups {
		if h.Base[g.ID] > g.restored { // it was rewritten, so what it lost meanwhile is not recorded
			clear(g.maps)
		} else {
			h.Base[g.ID] = g.restored + 1
		}
		g.restored, byID[g.ID] = last, g
		wanted.Add(g.ID)
	}
	session := l.Open(0, nil, Rewrite{})
	session.unpinned = true
	defer func() {
		if session.failure != nil { // see readPage
			_, err = recover(), session.failure
		}
	}()
	r := replay{session: session, history: h, groups: byID, stashed: map[int]int{}}
	for f, err := range h.Frames(ctx, s, wanted) {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = r.take(f)
		}
		if err != nil {
			return fmt.Errorf("restoring state: %w", err)
		}
	}
	return r.finish(ctx)
}

// A replay applies frames to groups. Those of a group that has gone to disk are put aside there and
// applied at the end, since each would otherwise read and write most of its pages.
type replay struct {
	session *Session
	history *History
	groups  map[int]*Group
	current *Group      // the last that was changed, which has not been charged for it yet
	stashed map[int]int // by group: how many frames were put aside
}

// stashIndex stands for a map in the keys of frames that are put aside.
const stashIndex = math.MaxUint16

func (r *replay) take(f Frame) error {
	row := 0
	for i, run := range f.Runs {
		if g := r.wanted(int(run.Group), f); g != nil && g.account.onDisk() {
			one := f
			one.Block, one.Numbers = f.Slice(i, i+1, row), part(f.Numbers, row, int(run.Rows))
			data, err := one.append(nil)
			if err == nil {
				err = g.account.put(stashIndex, r.stashed[g.ID], data)
			}
			if err != nil {
				return err
			}
			r.stashed[g.ID]++
		}
		row += int(run.Rows)
	}
	return fault.Permanent(r.session.maps[f.Map].apply(f, func(id int) (*Group, error) {
		g := r.wanted(id, f)
		if g == nil || r.stashed[id] > 0 {
			return nil, nil
		}
		return g, r.turnTo(g)
	}))
}

func (r *replay) wanted(id int, f Frame) *Group {
	if !r.history.Current(id, f.Batch) {
		return nil
	}
	return r.groups[id]
}

func (r *replay) turnTo(g *Group) (err error) {
	if g != r.current {
		err, r.current = r.session.settle(r.current), g
	}
	return err
}

func (r *replay) finish(ctx context.Context) error {
	for id, frames := range r.stashed {
		g := r.groups[id]
		if err := cmp.Or(ctx.Err(), r.turnTo(g)); err != nil {
			return err
		}
		for i := range frames {
			var f Frame
			err := g.account.get(stashIndex, i, func(data []byte) (err error) {
				f, err = parseFrame(data, nil)
				return err
			})
			if err == nil {
				err = fault.Permanent(r.session.maps[f.Map].apply(f, func(int) (*Group, error) { return g, nil }))
			}
			if err = cmp.Or(err, g.account.put(stashIndex, i, nil)); err != nil {
				return fmt.Errorf("restoring state: %w", err)
			}
		}
	}
	return r.turnTo(nil)
}

// Last returns the last batch that changed the history.
func (h *History) Last() uint64 {
	last := slices.Max(h.Base)
	if len(h.Layers) > 0 {
		last = max(last, h.Layers[len(h.Layers)-1].Batch)
	}
	return last
}

// A groupFinder returns the group that takes a frame's rows for an id, or nil to skip them.
type groupFinder func(id int) (*Group, error)

func (a *typedAccess[K, V]) apply(f Frame, wanted groupFinder) error {
	open := func(g *Group, numbers []table.ID) *Map[K, V] {
		m := a.of(g)
		m.edited = true
		if numbers != nil && numbers[0] != 0 {
			m.numbering = cmp.Or(m.numbering, new(numbering))
			m.needAll() // any entry on disk may hold these numbers
		}
		return m
	}
	switch f.Change {
	case Removed:
		return eachRun(f, a.def.removals, &a.removed.rows, wanted, func(g *Group, rows []table.Pair[K, struct{}], _ int) error {
			m := a.of(g)
			for _, id := range m.table.Find(m.need(table.PackPairs(a.packer, rows))) {
				if id != table.Missing {
					m.forget(id)
				}
			}
			return nil
		})
	case Updated:
		return eachRun(f, a.def.updates, &a.updated.rows, wanted, func(g *Group, rows []table.Pair[struct{}, V], first int) error {
			numbers := part(f.Numbers, first, len(rows))
			return open(g, numbers).update(numbers, rows, part(f.Times, first, len(rows)))
		})
	}
	a.def.rowBytes.add(f.Record.NumRows(), f.Bytes(), f.Record.NumRows())
	return eachRun(f, a.def.rows, &a.set.rows, wanted, func(g *Group, rows []table.Pair[K, V], first int) error {
		numbers := part(f.Numbers, first, len(rows))
		m := open(g, numbers)
		m.adopt(m.need(table.PackPairs(a.packer, rows)), rows, part(f.Times, first, len(rows)), numbers)
		return nil
	})
}

// adopt puts rows from the checkpoint or from disk into the table. times and numbers may be nil.
func (m *Map[K, V]) adopt(keys *table.Keys, rows []table.Pair[K, V], times []int64, numbers []table.ID) {
	ids := m.table.Insert(keys)
	values := m.table.Values()
	m.saved.setAll(ids, len(values)-1)
	if m.numbering != nil {
		m.numbering.give(ids, numbers)
	}
	for i, id := range ids {
		values[max(id, -id)] = rows[i].Value
	}
	m.own(ids, times)
}

// update replays new values of numbered entries.
func (m *Map[K, V]) update(numbers []table.ID, rows []table.Pair[struct{}, V], times []int64) error {
	if m.numbering == nil || numbers == nil {
		return ErrFrame
	}
	ids, values := look(m.numbering.entries, numbers), m.table.Values()
	if slices.Contains(ids, table.Missing) {
		return ErrFrame
	}
	for i, id := range ids {
		values[id] = rows[i].Value
	}
	m.own(ids, times)
	return nil
}

// own detaches values that were just decoded from their record, and sets their timers.
func (m *Map[K, V]) own(ids []table.ID, times []int64) {
	if m.def.values.Flat() && times == nil && m.timers.count == 0 {
		return
	}
	for i, id := range ids {
		id = max(id, -id)
		m.def.values.Detach(m.table.Value(id))
		if times != nil {
			m.timers.set(id, times[i])
		} else {
			m.timers.set(id, Never)
		}
	}
}

// eachRun decodes the wanted runs of a frame, a vector at a time.
func eachRun[T any](f Frame, c *codec.Codec[T], buffer *[]T, wanted groupFinder, visit func(g *Group, rows []T, first int) error) error {
	const vector = 1024
	reader, err := c.Reader(f.Record)
	if err != nil {
		return err
	}
	*buffer = slices.Grow((*buffer)[:0], vector)
	end := 0
	for _, run := range f.Runs {
		g, err := wanted(int(run.Group))
		if err != nil {
			return err
		}
		row := end
		for end += int(run.Rows); g != nil && row < end; row += vector {
			rows := (*buffer)[:min(vector, end-row)]
			if err := reader.Read(rows, row); err != nil {
				return err
			}
			if err := visit(g, rows, row); err != nil {
				return err
			}
		}
	}
	return nil
}
