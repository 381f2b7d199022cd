package stateful

import (
	"time"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/table"
)

// A side is one input of a join, with values V, against one with values W. Each task has a copy.
type side[K comparable, V, W any] struct {
	rowStore[K, V]
	input         flow.Input[flow.Pair[K, V]]
	before, after int64 // how far a row reaches into the other side
	outer         bool
	// loneStore has, by address, the keys of an outer side's rows that have no match yet, each with a
	// timer for when none can come.
	loneStore flow.Store[address, K]
	lone      *state.Map[address, K]
	due       address
	emit      func(key K, own *V, other *W, at int64)
}

func newSide[W any, K comparable, V, U any](k flow.Keyed[U], in flow.Of[flow.Pair[K, V]], kind string, outer bool, before, after time.Duration) side[K, V, W] {
	s := side[K, V, W]{input: flow.ShuffleByKey(k, in), before: int64(before), after: int64(after), outer: outer}
	keep := s.after
	if after == Forever { // all rows count as of time 0
		s.before, s.after, keep = 0, 0, state.Never
	}
	s.rowStore, s.loneStore = newRowStore[K, V](k, kind, s.before+s.after, keep), flow.State[address, K](k, kind)
	return s
}

func (s *side[K, V, W]) enter(g *flow.Group) {
	s.rowStore.enter(g)
	s.lone = s.loneStore.In(g)
}

// close emits the rows that are now known to be alone, and drops those that no later row can match.
func (s *side[K, V, W]) close(until int64) {
	for id := range s.lone.DueEntries(until) {
		s.lone.KeyOf(id, &s.due)
		row := s.logs.row(s.due)
		s.emit(*s.lone.Value(id), &row.Value, nil, row.Time)
		s.lone.DeleteEntry(id)
	}
	s.expire(until)
}

// A prober takes the new rows of one side: it searches the other side for each, and then stores them.
type prober[K comparable, V, W any] struct {
	own   *side[K, V, W]
	other *side[K, W, V]
	clock clock
	// pairs says that matches are emitted. Otherwise it matters only whether a row has one.
	pairs  bool
	failed func() error

	row     *flow.Pair[K, V]
	at      int64
	matched bool
	times   []int64 // of the new rows, and then of those kept
	kept    []flow.Pair[K, V]
	alone   []bool // by row of kept
}

func (p *prober[K, V, W]) take(v flow.Vector[flow.Pair[K, V]]) error {
	own, visit := p.own, p.visit
	p.times, p.kept, p.alone = resize(p.times, len(v.Rows)), p.kept[:0], p.alone[:0]
	for i := range p.times {
		p.times[i] = 0
		if own.keep != state.Never {
			p.times[i] = p.clock.at(v.Times, i)
		}
	}
	chains, each := findChains(&p.other.rowStore, v.Rows, p.times, own.before, own.after)
	for i := range v.Rows {
		p.row, p.at, p.matched = &v.Rows[i], p.times[i], false
		for _, head := range chains[each*i:][:each] {
			if !p.other.search(head, p.at-own.before, p.at+own.after, visit) {
				break
			}
		}
		if err := p.failed(); err != nil {
			return err
		}
		if p.pairs || !own.outer || !p.matched {
			p.times[len(p.kept)] = p.at
			p.kept, p.alone = append(p.kept, *p.row), append(p.alone, !p.matched)
		}
	}
	p.store()
	return nil
}

func (p *prober[K, V, W]) visit(at address, match *link[W]) verdict {
	p.matched = true
	if p.other.outer {
		if id := p.other.lone.Find(at); id != table.Missing {
			p.other.lone.DeleteEntry(id)
		}
	}
	switch {
	case p.pairs:
		p.own.emit(p.row.Key, &p.row.Value, &match.Value, max(p.at, match.Time))
		return goOn
	case p.own.outer:
		return stop
	default:
		return dropAndGoOn
	}
}

func (p *prober[K, V, W]) store() {
	own := p.own
	for i, at := range own.add(p.kept, p.times) {
		if own.outer && p.alone[i] {
			id, _ := own.lone.EditEntry(at)
			*own.lone.Value(id) = p.kept[i].Key
			own.lone.Schedule(id, own.expiry(p.times[i]))
		}
	}
}
