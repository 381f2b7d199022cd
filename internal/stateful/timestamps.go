package stateful

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/scheduler"
)

// A Timing says how a source's event time goes.
type Timing struct {
	scheduler.WatermarkPolicy
	// Lead is how far event time may run ahead of the driver's clock.
	Lead time.Duration
}

// skew is how far a sender's clock may be ahead of the driver's before its rows are set aside.
const skew = time.Hour

// Stamp gives rows their event times, and makes those drive the watermarks of their sources.
func Stamp[T any](in flow.Of[T], timing Timing, timeOf func(T) time.Time) flow.Of[T] {
	stampedRows := flow.Narrow(in, func(t *plan.Task, n *plan.Node, next flow.Push[T]) flow.Push[T] {
		s := &stamper[T]{task: t, node: n, timeOf: timeOf, guard: flow.NewGuard[T](t, in.Head()), next: next}
		s.now = present(t.Batch) + int64(timing.Lead)
		return s.push
	})
	stampedRows.Node().Timed = true
	govern(in.Node(), &timing.WatermarkPolicy)
	return stampedRows.HeadedBy(in.Head())
}

// govern sets the policy of the sources that n's rows come from.
func govern(n *plan.Node, policy *scheduler.WatermarkPolicy) {
	switch {
	case n.IsShuffle() || n.Static:
		plan.Refuse("its rows come from %s, not straight from a source, whose partitions a watermark follows; call it before that", n)
	case n.EventTime != nil && n.EventTime != policy:
		plan.Refuse("the source of %s has event time already; give it once, before the stream is split", n)
	case n.IsRoot():
		n.EventTime = policy
	}
	for _, in := range n.Inputs {
		govern(in.From, policy)
	}
}

// present returns the time that rows should not be ahead of. A driver's clock in 1970 is a test's
// manual one, which says nothing of the dates in its data.
func present(b *plan.Batch) int64 {
	if instant(b.Clock).Year() == 1970 {
		return time.Now().UnixNano()
	}
	return b.Clock
}

type stamper[T any] struct {
	task   *plan.Task
	node   *plan.Node
	timeOf func(T) time.Time
	guard  flow.Guard[T]
	next   flow.Push[T]
	now    int64
	times  []int64
}

// push passes on the runs of rows between those that are set aside.
func (s *stamper[T]) push(v flow.Vector[T]) error {
	for rows := v.Rows; len(rows) > 0; {
		bad, err := s.stamp(rows)
		if good := len(s.times); err == nil && good > 0 {
			s.report()
			err = s.next(flow.Vector[T]{Rows: rows[:good], Times: s.times})
		}
		if err != nil {
			return err
		}
		rows = rows[len(s.times)+bad:]
	}
	return nil
}

// stamp fills s.times up to the first row that it sets aside, and returns 1 if there is one.
func (s *stamper[T]) stamp(rows []T) (bad int, err error) {
	var t time.Time
	var row *T
	call := func() error {
		t = s.timeOf(*row)
		return nil
	}
	s.times = s.times[:0]
	for i := range rows {
		row = &rows[i]
		if !s.guard.Catches() {
			t = s.timeOf(*row)
		} else if ok, err := s.guard.Try(row, call); !ok {
			return 1, err
		}
		at, inRange := nanos(t)
		if !inRange || at > s.now+int64(skew) {
			return 1, s.task.Reject(s.node, plan.Letter{Position: s.task.Position(), Error: s.objection(t), Raw: flow.Describe(*row)})
		}
		s.times = append(s.times, at)
	}
	return 0, nil
}

func (s *stamper[T]) objection(t time.Time) string {
	switch text := t.Format(time.RFC3339); {
	case t.IsZero():
		return "the event time is the zero time; check that the record has a timestamp and that it is decoded"
	case t.Unix() < earliest:
		return fmt.Sprintf("the event time %s is before the year %d; check the timestamp's format", text, firstYear)
	default:
		return fmt.Sprintf("the event time %s is over an hour in the future; check the sender's clock, time zone and unit, or allow it with AheadOfClock", text)
	}
}

// report tells the watermark of s.times. A time that is ahead of the clock counts as the clock's.
func (s *stamper[T]) report() {
	t := s.task
	if t.Seen == nil {
		t.Seen = map[string]scheduler.Sighting{}
	}
	seen := t.Seen[t.Split.Partition]
	seen.Add(scheduler.Sighting{Max: min(slices.Max(s.times), s.now), Last: s.times})
	for i, at := range seen.Last {
		seen.Last[i] = min(at, s.now)
	}
	t.Seen[t.Split.Partition] = seen
}
