package state

import (
	"container/heap"
	"math"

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
		t.entries = append(t.entries, timer{Never, Never})
	}
	e := &t.entries[id]
	e.at = at
	if at < e.alarm {
		e.alarm = at
		t.queue = append(t.queue, alarm{at, id})
		heap.Fix(&t.queue, len(t.queue)-1)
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
	heap.Init(&t.queue)
}

// next brings the earliest timer to the head of the queue, and returns its time.
func (t *timers) next() int64 {
	for len(t.queue) > 0 {
		head := &t.queue[0]
		switch e := &t.entries[head.id]; {
		case e.alarm != head.at:
			heap.Pop(&t.queue)
		case e.at == head.at:
			return e.at
		case e.at == Never:
			e.alarm = Never
			heap.Pop(&t.queue)
		default:
			e.alarm, head.at = e.at, e.at
			heap.Fix(&t.queue, 0)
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

type alarm struct {
	at int64
	id table.ID
}

// alarms is a heap. Its users append and read the head themselves, so nothing is boxed.
type alarms []alarm

func (a *alarms) Len() int           { return len(*a) }
func (a *alarms) Less(i, j int) bool { return (*a)[i].at < (*a)[j].at }
func (a *alarms) Swap(i, j int)      { (*a)[i], (*a)[j] = (*a)[j], (*a)[i] }
func (a *alarms) Push(x any)         { *a = append(*a, x.(alarm)) }
func (a *alarms) Pop() any           { *a = (*a)[:len(*a)-1]; return nil }
