package sliding

import "github.com/weirstream/weir/internal/state"

// A slot is what one generation of a key adds up to.
type slot[V any] struct {
	Generation int64
	Value      V
}

// A queue is the slots of one key, oldest first, and their total. Each slot is a state entry of its
// own, so that a change writes only the few that it touches. The zero value is empty.
type queue[V, S any] struct {
	ID         uint64
	Front, End uint32 // positions; they may wrap, so they are only compared for equality
	Oldest     int64  // the generation at Front
	Total      V
	Method     S
}

func (q *queue[V, S]) isEmpty() bool { return q.Front == q.End }

func (q *queue[V, S]) hasBefore(generation int64) bool { return !q.isEmpty() && q.Oldest < generation }

// slotBits is how much of a position goes into a slot's key. The rest is the queue's ID.
const slotBits = 24

// slots are those of one queue.
type slots[V any] struct {
	all   *state.Map[uint64, slot[V]]
	queue uint64
}

func (s slots[V]) key(at uint32) uint64 { return s.queue<<slotBits | uint64(at)%(1<<slotBits) }

func (s slots[V]) get(at uint32) *slot[V] { return s.all.Get(s.key(at)) }

func (s slots[V]) edit(at uint32) *slot[V] {
	stored, _ := s.all.Edit(s.key(at))
	return stored
}

// A method keeps the total of a queue, from its first slot on and while it has any. It keeps an S in
// the queue, and may replace the values in the slots.
type method[V, S any] interface {
	Started(q *queue[V, S])
	Pushed(q *queue[V, S], s slots[V], value V)
	Popped(q *queue[V, S], s slots[V], value V)
}

// queues are those of one key group.
type queues[V, S any] struct {
	method method[V, S]
	slots  *state.Map[uint64, slot[V]]
	issued *state.Map[bool, uint64] // one entry: the last ID
}

func (qs *queues[V, S]) push(q *queue[V, S], newest slot[V]) {
	if q.isEmpty() {
		id, _ := qs.issued.Edit(true)
		*id++
		*q = queue[V, S]{ID: *id, Oldest: newest.Generation, Total: newest.Value}
	}
	s, first := slots[V]{qs.slots, q.ID}, q.isEmpty()
	*s.edit(q.End) = newest
	q.End++
	if first {
		qs.method.Started(q)
	} else {
		qs.method.Pushed(q, s, newest.Value)
	}
}

func (qs *queues[V, S]) pop(q *queue[V, S]) {
	s := slots[V]{qs.slots, q.ID}
	oldest := s.get(q.Front).Value
	s.all.Delete(s.key(q.Front))
	q.Front++
	if !q.isEmpty() {
		q.Oldest = s.get(q.Front).Generation
		qs.method.Popped(q, s, oldest)
		return
	}
	*q = (queue[V, S]{})
	if qs.slots.Len() == 0 {
		qs.issued.Delete(true)
	}
}

// subtracting is the method for a function that has an inverse.
type subtracting[V any] struct{ sum, inverse func(V, V) V }

func (subtracting[V]) Started(*queue[V, struct{}]) {}

func (m subtracting[V]) Pushed(q *queue[V, struct{}], _ slots[V], value V) {
	q.Total = m.sum(q.Total, value)
}

func (m subtracting[V]) Popped(q *queue[V, struct{}], _ slots[V], value V) {
	q.Total = m.inverse(q.Total, value)
}

// deamortized is the method for a function that is only associative: the DABA Lite algorithm of
// Tangwongsan, Hirzel and Schneider.
//
// The queue has a front, whose first slot holds the sum of it all, and a back, whose sum is kept apart.
// When the back has grown as long as the front it joins it. The sums that the new front needs are then
// made two at each push or pop, so that no slide ever pays for the whole window.
type deamortized[V any] struct{ sum func(V, V) V }

// regions divide a queue. What a slot holds depends on where it is:
//
//	Front..L  the sum from it to B
//	L..R      the sum from it to R
//	R..A      its own value
//	A..B      the sum from it to B
//	B..End    its own value
type regions[V any] struct {
	L, R, A, B uint32
	Middle     V // the sum of R..B, while L..R is not empty
	Back       V // the sum of B..End, while that is not empty
}

func (deamortized[V]) Started(q *queue[V, regions[V]]) {
	q.Method = regions[V]{L: q.End, R: q.End, A: q.End, B: q.End}
}

func (m deamortized[V]) Pushed(q *queue[V, regions[V]], s slots[V], value V) {
	if r := &q.Method; r.B == q.End-1 {
		r.Back = value
	} else {
		r.Back = m.sum(r.Back, value)
	}
	m.advance(q, s)
}

func (m deamortized[V]) Popped(q *queue[V, regions[V]], s slots[V], _ V) { m.advance(q, s) }

func (m deamortized[V]) advance(q *queue[V, regions[V]], s slots[V]) {
	r := &q.Method
	if r.L == r.B {
		*r = regions[V]{L: q.Front, R: r.B, A: q.End, B: q.End, Middle: r.Back}
	}
	if r.L == r.R {
		r.R, r.A = r.R+1, r.A+1
	} else {
		left := s.edit(r.L)
		left.Value = m.sum(left.Value, r.Middle)
		if r.A--; r.A+1 != r.B {
			after, right := s.get(r.A+1).Value, s.edit(r.A)
			right.Value = m.sum(right.Value, after)
		}
	}
	r.L++
	q.Total = s.get(q.Front).Value
	if r.B != q.End {
		q.Total = m.sum(q.Total, r.Back)
	}
}
