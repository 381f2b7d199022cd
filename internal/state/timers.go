package state

import (
	"cmp"
	"math"
	"slices"

	"github.com/weirstream/weir/internal/table"
)

// Never is the time of a timer that is not set.
const Never = math.MaxInt64

// timers holds at most one timer for each entry of a Map. Putting a timer off, as a TTL does on
// every row, does not touch the queue: the old alarm is moved when it rings.
type timers struct {
	entries []timer // by ID
	queue   alarms
	count   int
}

type timer struct {
	at    int64
	alarm int64 // the time of the entry's one valid alarm, at most at; Never if it has none
}

func (t *timers) at(id table.ID) int64 {
	if int(id) >= len(t.entries) {
		return Never
	}
	return t.entries[id].at
}

func (t *timers) appendTimes(dst []int64, ids []table.ID) []int64 {
	for _, id := range ids {
		dst = append(dst, t.at(id))
	}
	return dst
}

func (t *timers) bytes() int64 { return 16 * int64(cap(t.entries)+cap(t.queue)) }

func (t *timers) set(id table.ID, at int64) {
	switch old := t.at(id); {
	case old == at:
		return
	case old == Never:
		t.count++
	case at == Never:
		t.count--
	}
	for int(id) >= len(t.entries) {
		t.entries = append(doubled(t.entries), timer{Never, Never})
	}
	e := &t.entries[id]
	e.at = at
	if at < e.alarm {
		e.alarm = at
		t.queue.push(alarm{at, id})
	}
	if len(t.queue) > 2*len(t.entries)+16 {
		t.rebuild()
	}
}

// rebuild drops the alarms that earlier ones have replaced.
func (t *timers) rebuild() {
	t.queue = t.queue[:0]
	for id := range t.entries {
		e := &t.entries[id]
		e.alarm = e.at
		if e.at != Never {
			t.queue = append(t.queue, alarm{e.at, table.ID(id)})
		}
	}
	for i := len(t.queue)/2 - 1; i >= 0; i-- {
		t.queue.sink(i)
	}
}

// next brings the earliest timer to the head of the queue, and returns its time.
func (t *timers) next() int64 {
	for len(t.queue) > 0 {
		head := &t.queue[0]
		switch e := &t.entries[head.id]; {
		case e.alarm != head.at:
			t.queue.pop()
		case e.at == head.at:
			return e.at
		case e.at == Never:
			e.alarm = Never
			t.queue.pop()
		default:
			e.alarm, head.at = e.at, e.at
			t.queue.sink(0)
		}
	}
	return Never
}

// pop cancels and returns the earliest timer if it is at or before until, and otherwise Missing.
func (t *timers) pop(until int64) (table.ID, int64) {
	at := t.next()
	if at > until || at == Never {
		return table.Missing, Never
	}
	id := t.queue[0].id
	t.set(id, Never)
	return id, at
}

// popAll cancels the timers that are at or before until, and appends them to dst, earliest first.
func (t *timers) popAll(dst []alarm, until int64) []alarm {
	for range len(t.entries)/64 + 1 {
		id, at := t.pop(until)
		if id == table.Missing {
			return dst
		}
		dst = append(dst, alarm{at, id})
	}
	// So many are due that a pass over all is quicker.
	had := len(dst)
	for id := range t.entries {
		if e := &t.entries[id]; e.at <= until && e.at != Never {
			dst, e.at = append(dst, alarm{e.at, table.ID(id)}), Never
		}
	}
	t.count -= len(dst) - had
	t.rebuild()
	slices.SortFunc(dst[had:], func(a, b alarm) int { return cmp.Compare(a.at, b.at) })
	return dst
}

// doubled returns a list with room for one more. Append alone would copy a long one five times over as it grew.
func doubled[T any](list []T) []T {
	if len(list) < cap(list) {
		return list
	}
	return slices.Grow(list, len(list)+1)
}

type alarm struct {
	at int64
	id table.ID
}

// alarms is a binary heap. Through the interface of container/heap it would be a sixth of a window's time.
type alarms []alarm

func (a *alarms) push(added alarm) {
	heap, i := append(doubled(*a), added), len(*a)
	for ; i > 0 && heap[(i-1)/2].at > added.at; i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i], *a = added, heap
}

func (a *alarms) pop() {
	last := len(*a) - 1
	(*a)[0], *a = (*a)[last], (*a)[:last]
	if last > 0 {
		a.sink(0)
	}
}

func (a *alarms) sink(i int) {
	heap := *a
	sinking := heap[i]
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].at < heap[child].at {
			child++
		}
		if heap[child].at >= sinking.at {
			break
		}
		heap[i] = heap[child]
	}
	heap[i] = sinking
}
