package dstream

import (
	"slices"
	"sort"
	"time"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/stateful"
)

// Windows says how event time is cut into windows. Make them with [Tumbling], [Sliding] or [Sessions].
type Windows struct{ spec stateful.Windows }

// maxOverlap is the most sliding windows that one row may be in.
const maxOverlap = 100_000

// Tumbling returns windows of one length that follow each other, counted from the Unix epoch.
func Tumbling(length time.Duration) Windows { return Sliding(length, length) }

// Sliding returns windows of one length that start at every multiple of slide since the Unix epoch. The
// work for a row, and for a result, does not grow with the number of windows that overlap.
func Sliding(length, slide time.Duration) Windows {
	stateful.CheckSpan("window length", length, time.Microsecond)
	stateful.CheckSpan("slide", slide, time.Microsecond)
	switch {
	case length%time.Microsecond != 0 || slide%time.Microsecond != 0:
		plan.Refuse("the length %s and slide %s must be whole microseconds", length, slide)
	case slide > length:
		plan.Refuse("the slide %s is longer than the length %s, so rows would fall between windows; give the length first", slide, length)
	case length/slide > maxOverlap:
		plan.Refuse("each row would be in %d windows, and the most is %d; lengthen the slide", length/slide, maxOverlap)
	}
	return Windows{stateful.Windows{Size: length, Slide: slide}}
}

// Sessions returns windows that hold a key's rows for as long as they are less than gap apart. A
// session starts at its first row and ends a gap after its last.
func Sessions(gap time.Duration) Windows {
	stateful.CheckSpan("gap", gap, time.Microsecond)
	return Windows{stateful.Windows{Gap: gap}}
}

// Offset starts tumbling or sliding windows d later. Days in the zone UTC+9 have an offset of -9 hours.
func (w Windows) Offset(d time.Duration) Windows {
	if w.spec.Slide == 0 {
		plan.Refuse("only tumbling and sliding windows have an offset")
	}
	w.spec.Offset = (d%w.spec.Slide + w.spec.Slide) % w.spec.Slide
	return w
}

// Updates also gives, in each batch, the value so far of each open window that changed. A result
// replaces the earlier ones of its key and window or, for sessions, those that it overlaps. The results
// have no event times, since a further window would count each update.
func (w Windows) Updates() Windows {
	w.spec.Updates = true
	return w
}

// A Windowed is the result for one key in one window: a struct with the fields Key, Start, End, Value
// and Final. The window holds the times from Start up to but not including End, both in UTC. Final is
// false only for [Windows.Updates].
type Windowed[K, V any] = stateful.Windowed[K, V]

// AggregatePerWindow folds the values of each key in each event-time window, starting from the zero A.
// Parts of a window are folded apart and then merged, so the result must not depend on the order of the
// values. add and merge may change and return their first argument.
//
// A window that has rows is emitted once, when the watermark reaches its end. The result has the
// window's last instant as its event time, so windows can be chained. A row is late, and left out, if
// one of its windows has been emitted or, for sessions, if it is behind the watermark; see [LateRows].
func AggregatePerWindow[K comparable, V, A any](s DStream[Pair[K, V]], w Windows, add func(A, V) A, merge func(A, A) A) DStream[Windowed[K, A]] {
	create := func(value V) A { return add(*new(A), value) }
	return perWindow(s, w, stateful.Aggregate[V, A]{Create: create, Add: add, Merge: merge})
}

// ReducePerWindow is [AggregatePerWindow] where values and results have the same type. reduce must be
// associative and commutative.
func ReducePerWindow[K comparable, V any](s DStream[Pair[K, V]], w Windows, reduce func(V, V) V) DStream[Windowed[K, V]] {
	return perWindow(s, w, stateful.Aggregate[V, V]{Create: func(value V) V { return value }, Add: reduce, Merge: reduce})
}

// CountPerWindow counts the rows of each key in each window, as [AggregatePerWindow] would.
func CountPerWindow[K comparable, V any](s DStream[Pair[K, V]], w Windows) DStream[Windowed[K, int64]] {
	return AggregatePerWindow(s, w, func(n int64, _ V) int64 { return n + 1 }, Sum[int64])
}

// TopPerWindow gives the n greatest values of each key in each window, greatest first, as
// [AggregatePerWindow] would. Which of several equal values stay is not defined, so let compare break ties.
func TopPerWindow[K comparable, V any](s DStream[Pair[K, V]], w Windows, n int, compare func(a, b V) int) DStream[Windowed[K, []V]] {
	if n < 1 {
		plan.Refuse("the top %d is nothing; give 1 or more", n)
	}
	add := func(top []V, value V) []V {
		if len(top) >= n && compare(value, top[n-1]) <= 0 {
			return top
		}
		top = top[:min(len(top), n-1)]
		return slices.Insert(top, sort.Search(len(top), func(i int) bool { return compare(top[i], value) < 0 }), value)
	}
	return AggregatePerWindow(s, w, add, func(top, others []V) []V {
		for _, value := range others {
			top = add(top, value)
		}
		return top
	})
}

func perWindow[K comparable, V, A any](s DStream[Pair[K, V]], w Windows, aggregate stateful.Aggregate[V, A]) DStream[Windowed[K, A]] {
	return DStream[Windowed[K, A]](stateful.PerWindow(s.flow(), w.spec, aggregate))
}
