// Package stateful is the machinery of the operators that work in event time or keep state by key:
// timestamps, windows, joins across batches, deduplication and the general keyed operator.
//
// All of them follow the batch's two watermarks, [plan.Marks]. Rows that come too late are counted
// and left out before the shuffle; the others are applied to the state of their key group; then all
// that is due by the closing mark fires. Times are Unix nanoseconds.
package stateful

import (
	"math"
	"reflect"
	"time"

	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
)

// Event times lie between these years, and durations are at most maxSpan, so that their sum always
// fits in an int64.
const (
	firstYear, lastYear = 1800, 2200
	maxSpan             = 50 * 365 * 24 * time.Hour
)

var (
	earliest = time.Date(firstYear, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
	latest   = time.Date(lastYear, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
)

// nanos converts a time, and reports whether it is in range.
func nanos(t time.Time) (int64, bool) {
	seconds := t.Unix()
	return t.UnixNano(), earliest <= seconds && seconds < latest
}

func instant(nanos int64) time.Time { return time.Unix(0, nanos).UTC() }

// CheckSpan refuses the graph unless a duration is at least least, and short enough to compute with.
func CheckSpan(what string, d, least time.Duration) {
	if d < least || d > maxSpan {
		plan.Refuse("the %s %s is out of range; give %s to 50 years", what, d, least)
	}
}

func needTimes[T any](in flow.Of[T]) {
	in.Head()
	if !in.Node().Timed {
		plan.Refuse("the rows from %s have no event times; call WithEventTime on the source's stream, "+
			"and use only operators that keep them, such as Map, Filter and Union, from there on", in.Head())
	}
}

// A clock is what an operator measures time by: event time, or else the time of the batch.
type clock struct {
	plan.Marks
	eventTime bool
}

func clockOf(t *plan.Task, n *plan.Node, eventTime bool) clock {
	if eventTime {
		return clock{t.Batch.MarksOf(n), true}
	}
	return clock{plan.Marks{Late: t.Batch.Time, Close: t.Batch.Time}, false}
}

// at returns the time of row i, given the times of its vector.
func (c clock) at(times []int64, i int) int64 {
	if c.eventTime {
		return times[i]
	}
	return c.Close
}

// copier returns what gives a value memory of its own, so that changing it changes no other.
func copier[T any]() func(*T) {
	if c, err := codec.For[T](); err == nil && mutable(reflect.TypeFor[T]()) {
		return c.Detach
	}
	return func(*T) {}
}

// mutable reports whether copies of a value share memory that can be changed.
func mutable(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Slice, reflect.Map, reflect.Pointer, reflect.Interface:
		return true
	case reflect.Array:
		return mutable(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if t != reflect.TypeFor[time.Time]() && mutable(field.Type) {
				return true
			}
		}
	}
	return false
}

// Forever is the time to live of what never expires.
const Forever time.Duration = math.MaxInt64

// checkTTL refuses the graph unless ttl is a possible time to live.
func checkTTL(ttl time.Duration) {
	if ttl != Forever {
		CheckSpan("TTL", ttl, time.Nanosecond)
	}
}
