package stateful

import (
	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/table"
)

// A cursor is a key's next sliding window. The closed panes in it form a queue, numbered from Head up
// to Tail, that is kept as two stacks: a pane before Flip holds the merge of itself and all up to Flip,
// and Back is the merge of the others. So a result takes a few merges however many panes it covers.
type cursor[A any] struct {
	End              int64
	Head, Flip, Tail int64
	Back             A
}

type slidingState[K comparable, A any] struct {
	cursors flow.Store[K, cursor[A]]
	queues  flow.Store[paneKey[K], stamped[A]] // with the start of each pane
}

func newSlidingState[K comparable, A any](k flow.Keyed[Windowed[K, A]], kind string) *slidingState[K, A] {
	return &slidingState[K, A]{flow.State[K, cursor[A]](k, kind), flow.State[paneKey[K], stamped[A]](k, kind)}
}

// A slider is one task's use of a slidingState.
type slider[K comparable, A any] struct {
	*fixed[K, A]
	stores  *slidingState[K, A]
	size    int64
	starts  grid
	own     func(*A)
	scratch A
	keys    []K
	slots   []paneKey[K]
	cursors *state.Map[K, cursor[A]]
	queues  *state.Map[paneKey[K], stamped[A]]
}

func (s *slidingState[K, A]) open(f *fixed[K, A], w Windows) *slider[K, A] {
	return &slider[K, A]{fixed: f, stores: s, size: int64(w.Size), starts: newGrid(w.Slide, w.Offset), own: copier[A]()}
}

// close queues the panes that end by until, and emits the windows that do.
func (s *slider[K, A]) close(g *flow.Group, until int64) {
	s.cursors, s.queues = s.stores.cursors.In(g), s.stores.queues.In(g)
	s.open.TakeDue(until, s.push)
	for id := range s.cursors.DueEntries(until) {
		s.cursors.KeyOf(id, &s.key.Key)
		c := s.cursors.Value(id)
		s.slide(s.key.Key, c, until)
		if c.Head == c.Tail {
			s.cursors.DeleteEntry(id)
		} else {
			s.cursors.Schedule(id, c.End)
		}
	}
}

// push queues panes that end at the same time, and so are of different keys.
func (s *slider[K, A]) push(panes []flow.Pair[paneKey[K], A], end int64) {
	start := end - s.length
	s.keys, s.slots = resize(s.keys, len(panes)), resize(s.slots, len(panes))
	for i := range panes {
		s.keys[i] = panes[i].Key.Key
	}
	for i, id := range s.cursors.EditKeys(s.keys) {
		id = max(id, -id)
		c := s.cursors.Value(id)
		s.slide(s.keys[i], c, start)
		if c.Head == c.Tail {
			c.End = s.starts.floor(start-s.size) + s.starts.width + s.size
		}
		if c.Flip == c.Tail {
			c.Back = panes[i].Value
		} else {
			c.Back = s.merged(c.Back, panes[i].Value)
		}
		s.slots[i] = paneKey[K]{s.keys[i], c.Tail}
		c.Tail++
		s.cursors.Schedule(id, c.End)
	}
	for i, id := range s.queues.EditKeys(s.slots) {
		*s.queues.Value(max(id, -id)) = stamped[A]{panes[i].Value, start}
	}
}

// slide emits the key's windows that end by until, and drops the panes that they leave behind.
func (s *slider[K, A]) slide(key K, c *cursor[A], until int64) {
	if c.Head == c.Tail || c.End > until {
		return
	}
	head := s.find(key, c.Head)
	for c.Head < c.Tail && c.End <= until && s.Err() == nil {
		s.emit(key, c.End-s.size, c.End, s.total(c, head), true)
		c.End += s.starts.width
		for c.Head < c.Tail && s.queues.Value(head).Time < c.End-s.size {
			head = s.pop(key, c, head)
		}
	}
}

func (s *slider[K, A]) total(c *cursor[A], head table.ID) A {
	switch c.Flip {
	case c.Head:
		return c.Back
	case c.Tail:
		return s.queues.Value(head).Value
	}
	return s.merged(s.queues.Value(head).Value, c.Back)
}

// pop drops the oldest pane, and returns the entry of the next.
func (s *slider[K, A]) pop(key K, c *cursor[A], head table.ID) table.ID {
	s.queues.DeleteEntry(head)
	if c.Head++; c.Head > c.Flip {
		return s.flip(key, c)
	}
	if c.Head == c.Tail {
		return table.Missing
	}
	return s.find(key, c.Head)
}

// flip moves all panes to the front stack, and returns the entry of the oldest.
func (s *slider[K, A]) flip(key K, c *cursor[A]) (newer table.ID) {
	for n := c.Tail - 1; n >= c.Head; n-- {
		id := s.find(key, n)
		if pane := s.queues.Value(id); newer != table.Missing {
			s.queues.Touch(id)
			pane.Value = s.merged(pane.Value, s.queues.Value(newer).Value)
		}
		newer = id
	}
	c.Flip, c.Back = c.Tail, *new(A)
	return newer
}

func (s *slider[K, A]) find(key K, n int64) table.ID {
	return s.queues.Find(paneKey[K]{key, n})
}

// merged merges two values and changes neither.
func (s *slider[K, A]) merged(a, b A) A {
	s.scratch = a
	s.own(&s.scratch)
	return s.merge(s.scratch, b)
}
