package stateful

import (
	"cmp"
	"slices"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/table"
)

// stamped is a value with its time.
type stamped[T any] struct {
	Value T
	Time  int64
}

// pageRows bounds what must be written again when part of a page is released.
const pageRows = 256

// A pageKey orders pages as their rows arrived.
type pageKey struct {
	Batch uint64
	Page  int
}

// A waitingRoom holds the rows of an input until the watermark reaches them. They wait in sorted
// pages, each with a timer for its first row, so a batch touches only the pages that it takes from.
type waitingRoom[T any] struct {
	input flow.Input[T]
	pages flow.Store[pageKey, []stamped[T]]
}

func newWaitingRoom[T, U any](k flow.Keyed[U], input flow.Input[T], kind string) waitingRoom[T] {
	return waitingRoom[T]{input, flow.State[pageKey, []stamped[T]](k, kind)}
}

// A sorter is one task's use of a waitingRoom.
type sorter[T any] struct {
	waitingRoom[T]
	rows, sorted []stamped[T]
	order        []stamped[int]
	due          []flow.Pair[pageKey, table.ID]
}

// release takes in a group's new rows, and returns all of its rows up to until, by time and then by
// arrival. The result is valid until the next call.
func (s *sorter[T]) release(g *flow.Group, until int64) ([]stamped[T], error) {
	pages := s.pages.In(g)
	s.rows = s.rows[:0]
	s.takeDue(pages, until)
	err := s.input.Each(g, func(v flow.Vector[T]) error {
		for i := range v.Rows {
			s.rows = append(s.rows, stamped[T]{v.Rows[i], v.Times[i]})
		}
		return nil
	})
	s.sort()
	ready, key := countUpTo(s.sorted, until), pageKey{Batch: g.Task.Batch.ID}
	for page := range slices.Chunk(s.sorted[ready:], pageRows) {
		id, _ := pages.EditEntry(key)
		*pages.Value(id) = page // it is copied when the group's batch ends
		pages.Schedule(id, page[0].Time)
		key.Page++
	}
	return s.sorted[:ready], err
}

func (s *sorter[T]) takeDue(pages *state.Map[pageKey, []stamped[T]], until int64) {
	s.due = s.due[:0]
	for id := range pages.DueEntries(until) {
		s.due = append(s.due, flow.Pair[pageKey, table.ID]{Value: id})
		pages.KeyOf(id, &s.due[len(s.due)-1].Key)
	}
	slices.SortFunc(s.due, func(a, b flow.Pair[pageKey, table.ID]) int {
		return cmp.Or(cmp.Compare(a.Key.Batch, b.Key.Batch), cmp.Compare(a.Key.Page, b.Key.Page))
	})
	for _, due := range s.due {
		page := pages.Value(due.Value)
		ready := countUpTo(*page, until)
		s.rows, *page = append(s.rows, (*page)[:ready]...), (*page)[ready:]
		if len(*page) == 0 {
			pages.DeleteEntry(due.Value)
		} else {
			pages.Schedule(due.Value, (*page)[0].Time)
		}
	}
}

// sort fills sorted from rows. It sorts indexes, as rows may be large.
func (s *sorter[T]) sort() {
	s.order, s.sorted = s.order[:0], s.sorted[:0]
	for i := range s.rows {
		s.order = append(s.order, stamped[int]{i, s.rows[i].Time})
	}
	slices.SortFunc(s.order, func(a, b stamped[int]) int {
		if a.Time != b.Time {
			return cmp.Compare(a.Time, b.Time)
		}
		return a.Value - b.Value
	})
	for _, place := range s.order {
		s.sorted = append(s.sorted, s.rows[place.Value])
	}
}

func countUpTo[T any](sorted []stamped[T], until int64) int {
	n, _ := slices.BinarySearchFunc(sorted, until, func(row stamped[T], until int64) int {
		if row.Time <= until {
			return -1
		}
		return 1
	})
	return n
}
