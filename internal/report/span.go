package report

import (
	"time"

	"github.com/weirstream/weir/internal/api"
)

// A span sums consecutive batches. It runs from the cut of the batch before them to that of the last.
type span struct {
	from, to            time.Time
	batches, deliveries int64
	sum                 api.Timings
	work                []spanWork // by operator
	flows               []flow     // by source
}

type spanWork struct {
	Work
	runs         int64 // batches in which the operator ran
	ifAllLargest int64 // its input, had each task been as large as the largest of its batch
}

// A flow is what a source gave in a span, and its lag at both ends.
type flow struct {
	rows, lagBefore, lag int64
	inBytes              bool
}

func newSpan(from time.Time, operators int, before []flow) *span {
	s := &span{from: from, to: from, work: make([]spanWork, operators), flows: make([]flow, len(before))}
	for i, f := range before {
		s.flows[i] = flow{lagBefore: f.lag, lag: f.lag, inBytes: f.inBytes}
	}
	return s
}

func (s *span) add(cut time.Time, b api.Batch, work []Work, intakes []Intake) {
	s.to = cut
	s.batches, b.Latency = s.batches+1, 0 // that is summed over deliveries
	s.addTimings(b.Timings)
	for i, w := range work {
		s.work[i].add(spanWork{w, min(w.tasks, 1), w.tasks * w.largest})
	}
	for i, in := range intakes {
		s.flows[i].add(flow{rows: in.Rows, lag: in.Lag, inBytes: in.InBytes})
	}
}

func (s *span) addTimings(t api.Timings) {
	sum := &s.sum
	sum.Interval, sum.Delay, sum.Latency = sum.Interval+t.Interval, sum.Delay+t.Delay, sum.Latency+t.Latency
	sum.Took, sum.Planning, sum.Committing = sum.Took+t.Took, sum.Planning+t.Planning, sum.Committing+t.Committing
}

func (w *spanWork) add(other spanWork) {
	w.Work.add(other.Work)
	w.runs, w.ifAllLargest = w.runs+other.runs, w.ifAllLargest+other.ifAllLargest
}

func (f *flow) add(next flow) { f.rows, f.lag, f.inBytes = f.rows+next.rows, next.lag, next.inBytes }

// merge joins one or more consecutive spans.
func merge(spans []*span) *span {
	first := spans[0]
	all := newSpan(first.from, len(first.work), first.flows)
	for i, f := range first.flows {
		all.flows[i].lagBefore = f.lagBefore
	}
	for _, s := range spans {
		all.to, all.batches, all.deliveries = s.to, all.batches+s.batches, all.deliveries+s.deliveries
		all.addTimings(s.sum)
		for i, w := range s.work {
			all.work[i].add(w)
		}
		for i, f := range s.flows {
			all.flows[i].add(f)
		}
	}
	return all
}

func (s *span) perSecond(n int64) float64 {
	return ratio(n, int64(s.to.Sub(s.from))) * float64(time.Second)
}

func (s *span) point() api.Point {
	n := time.Duration(max(s.batches, 1))
	p := api.Point{At: s.to, Batches: s.batches, Load: min(ratio(s.sum.Took, s.to.Sub(s.from)), 1), Timings: api.Timings{
		Interval: s.sum.Interval / n, Delay: s.sum.Delay / n, Latency: s.sum.Latency / time.Duration(max(s.deliveries, 1)),
		Took: s.sum.Took / n, Planning: s.sum.Planning / n, Committing: s.sum.Committing / n,
	}}
	for _, f := range s.flows {
		p.Rate += s.perSecond(f.rows)
		if f.inBytes {
			p.LagBytes += f.lag
		} else {
			p.LagRows += f.lag
		}
	}
	return p
}
