package state

import (
	"cmp"
	"slices"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/table"
)

// A Session is one task's use of an operator's state.
type Session struct {
	maps     []access
	delta    *blob.Writer // nil in a batch that is not committed
	rewrite  Rewrite
	layer    Layer
	memory   *Memory
	rewrote  bool // some entries are written though they have not changed
	unpinned bool // no operator holds a pointer to a value
	failure  error
}

// access is a session's untyped view of one map of each group.
type access interface {
	seal(*Group) error
	// outdate begins a rewriting, and refresh marks up to quota more entries to be written for it.
	outdate(g *Group, whole bool)
	refresh(g *Group, quota int) (left int)
	flush(only *draft) error
	measure() error
	evict(*Group) error
	apply(f Frame, wanted groupFinder) error
}

// Open starts a session for a batch. Changes are written to delta or, if that is nil, left for a
// later session.
func (l *Layout) Open(batch uint64, delta *blob.Writer, rewrite Rewrite) *Session {
	s := &Session{delta: delta, rewrite: rewrite, layer: Layer{Batch: batch}, memory: l.Memory}
	for _, def := range l.defs {
		s.maps = append(s.maps, def.open(s))
	}
	return s
}

// Seal ends the batch for a group. Call it once for every group of the task, touched or not.
func (s *Session) Seal(g *Group) error {
	if s.failure != nil {
		return s.failure
	}
	s.unpinned = true
	defer func() { s.unpinned = false }()
	if _, asked := slices.BinarySearch(s.rewrite.Groups, g.ID); (asked || g.mustRewrite) && s.delta != nil {
		s.rewriteSome(g)
	}
	for _, m := range s.maps {
		if err := m.seal(g); err != nil {
			return err
		}
	}
	return s.settle(g)
}

// settle charges a group to the memory budget, and moves it to disk if that is overdrawn.
func (s *Session) settle(g *Group) error {
	if s.memory == nil || g == nil || !s.memory.charge(g) {
		return nil
	}
	for _, m := range s.maps {
		if err := m.evict(g); err != nil {
			return err
		}
	}
	s.memory.charge(g)
	return nil
}

// Finish returns the durable layer of all that was sealed, or nil if there is nothing to record.
func (s *Session) Finish() (_ *Layer, err error) {
	for _, m := range s.maps {
		if err := cmp.Or(m.measure(), m.flush(nil)); err != nil {
			return nil, err
		}
	}
	if s.layer.Rows == 0 && s.layer.Rewritten == nil {
		return nil, nil
	}
	s.layer.Blob, err = s.delta.Finish()
	return new(s.layer), err // a copy, since histories keep it
}

type typedAccess[K comparable, V any] struct {
	def     *Def[K, V]
	session *Session
	packer  *table.Packer[K]
	removed pending[table.Pair[K, struct{}]]
	set     pending[table.Pair[K, V]]
	updated pending[table.Pair[struct{}, V]]
	known   bitset // scratch
	lastLen int    // of the last map that was sealed

	// For TakeDue.
	due     []alarm
	dueIDs  []table.ID
	dueRows []table.Pair[K, V]

	samples   []table.Pair[K, V] // not yet measured
	sampledOf int                // entries in the last map sampled

	// For moving pages, which happens in the midst of other work.
	pager   *table.Packer[K]
	page    []table.Pair[K, V]
	pageOf  []int32
	byPage  [][]table.ID
	encoded []byte
	spare   table.Table[V] // empty
}

func (d *Def[K, V]) open(s *Session) access {
	a := &typedAccess[K, V]{def: d, session: s, packer: table.NewPacker(d.keys), pager: table.NewPacker(d.keys)}
	drafting := func(change Change) draft {
		return draft{Frame: Frame{Batch: s.layer.Batch, Map: d.index, Change: change}, whole: &d.rowBytes}
	}
	a.removed.draft, a.set.draft, a.updated.draft = drafting(Removed), drafting(Set), drafting(Updated)
	return a
}

func (a *typedAccess[K, V]) of(g *Group) *Map[K, V] {
	m, ok := g.maps[a.def.index].(*Map[K, V])
	if !ok {
		m = &Map[K, V]{def: a.def}
		g.maps[a.def.index] = m
	}
	m.access = a
	return m
}

func (a *typedAccess[K, V]) seal(g *Group) error {
	if g.maps[a.def.index] == nil {
		return nil
	}
	m := a.of(g)
	defer func() { m.access = nil }() // it points into the batch's rows
	if !a.def.values.Flat() {
		for id := range m.changed.all() {
			a.def.values.Detach(m.table.Value(id))
		}
	}
	if err := a.sample(g, m); err != nil {
		return err
	}
	a.lastLen = m.table.Len()
	m.edited, m.numbering = m.edited || len(m.changed) > 0, nil
	m.unsaved.take(&m.changed)
	if a.session.delta == nil {
		return nil
	}
	if m.removed != nil || slices.ContainsFunc(m.unsaved, func(word uint64) bool { return word != 0 }) {
		a.session.layer.Groups.Add(g.ID)
	}
	if err := a.write(g.ID, m); err != nil || m.Len() > 0 {
		return err
	}
	g.maps[a.def.index] = nil
	return a.dropPages(m)
}
