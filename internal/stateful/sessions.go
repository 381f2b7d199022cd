package stateful

import (
	"fmt"
	"slices"
	"sort"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
)

// A session runs from its first row to a gap after its last.
type session[A any] struct {
	Start, End int64
	Value      A
	Reported   bool // as it is now, in an update
}

// sessions is one task of session windows. A key's entry has its open sessions in order, and a timer
// for the end of the first.
type sessions[K comparable, A any] struct {
	results[K, A]
	merge func(A, A) A
	open  *state.Map[K, []session[A]]
	keys  []K
	key   K
}

// sessionWindows combines on the map side by panes as wide as the gap, since rows in one such pane
// always share a session.
func sessionWindows[K comparable, V, A any](k flow.Keyed[Windowed[K, A]], in flow.Of[flow.Pair[K, V]], w Windows, aggregate Aggregate[V, A]) flow.Of[Windowed[K, A]] {
	gap := int64(w.Gap)
	input := shufflePanes(k, in, newGrid(w.Gap, 0),
		func(v stamped[V]) session[A] {
			return session[A]{Start: v.Time, End: v.Time + gap, Value: aggregate.Create(v.Value)}
		},
		func(s session[A], v stamped[V]) session[A] {
			return session[A]{Start: min(s.Start, v.Time), End: max(s.End, v.Time+gap), Value: aggregate.Add(s.Value, v.Value)}
		})
	open := flow.State[K, []session[A]](k, fmt.Sprintf("sessions with a gap of %s", w.Gap))
	return k.Run(func(t *plan.Task, out *flow.Out[Windowed[K, A]]) func(*flow.Group) error {
		s, until := &sessions[K, A]{results: results[K, A]{out, k.Node.Timed}, merge: aggregate.Merge}, t.Batch.MarksOf(k.Node).Close
		return func(g *flow.Group) error {
			s.open = open.In(g)
			err := input.Each(g, s.add)
			s.close(until)
			if w.Updates {
				s.emitChanges()
			}
			return err
		}
	})
}

func (s *sessions[K, A]) add(v flow.Vector[flow.Pair[paneKey[K], session[A]]]) error {
	s.keys = s.keys[:0]
	for i := range v.Rows {
		s.keys = append(s.keys, v.Rows[i].Key.Key)
	}
	for i, id := range s.open.EditKeys(s.keys) {
		id = max(id, -id)
		list := s.open.Value(id)
		*list = s.insert(*list, v.Rows[i].Value)
		s.open.Schedule(id, (*list)[0].End)
	}
	return nil
}

// insert adds a session to a list, merged with those that it overlaps.
func (s *sessions[K, A]) insert(list []session[A], added session[A]) []session[A] {
	from := sort.Search(len(list), func(i int) bool { return list[i].End > added.Start })
	to := from
	for ; to < len(list) && list[to].Start < added.End; to++ {
		old := &list[to]
		added = session[A]{Start: min(old.Start, added.Start), End: max(old.End, added.End), Value: s.merge(old.Value, added.Value)}
	}
	return slices.Replace(list, from, to, added)
}

func (s *sessions[K, A]) close(until int64) {
	for id := range s.open.DueEntries(until) {
		s.open.KeyOf(id, &s.key)
		list := *s.open.Value(id)
		for ; len(list) > 0 && list[0].End <= until; list = list[1:] {
			s.emit(s.key, list[0].Start, list[0].End, list[0].Value, true)
		}
		*s.open.Value(id) = list
		if len(list) == 0 {
			s.open.DeleteEntry(id)
		} else {
			s.open.Schedule(id, list[0].End)
		}
	}
}

func (s *sessions[K, A]) emitChanges() {
	for id := range s.open.Changed() {
		s.open.KeyOf(id, &s.key)
		list := *s.open.Value(id)
		for i := range list {
			if open := &list[i]; !open.Reported {
				open.Reported = true
				s.emit(s.key, open.Start, open.End, open.Value, false)
			}
		}
	}
}
