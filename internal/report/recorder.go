// Package report remembers a job's recent batches in bounded memory, and says from them whether the
// job keeps up and what limits it. It has no clock and does no I/O.
package report

import (
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/internal/api"
)

const (
	keptBatches = 200
	keptPoints  = 900
	recentSpans = 10
	// trendSpans is fewer, so that a burst soon stops counting as growth of the lag.
	trendSpans = 3
	// spanLength is just under a second, so that at an interval of 1s each batch is a point.
	spanLength = 900 * time.Millisecond
)

// Work is what one operator did in a batch, or in several.
type Work struct {
	Rows, Late, DeadLetters int64
	Busy                    time.Duration

	tasks, input, largest int64
}

// AddTask counts a task that ran the operator, and how many rows the task had.
func (w *Work) AddTask(rows int64) {
	w.tasks, w.input, w.largest = w.tasks+1, w.input+rows, max(w.largest, rows)
}

// An Intake is what a batch took from one source and what it left, in the unit of the source's lag.
type Intake struct {
	Rows, Taken, Lag int64
	InBytes          bool
}

// A Recorder is the history of one run. It is safe for concurrent use.
type Recorder struct {
	mu      sync.Mutex
	batches ring[api.Batch]
	points  ring[api.Point]
	spans   ring[*span] // of the last few points
	open    *span
	totals  api.Totals
	work    []Work    // by operator
	queues  []queue   // by source
	planned time.Time // when the last batch started
	outputs map[int]*output
}

// NewRecorder returns a recorder for a job with so many operators and sources.
func NewRecorder(started time.Time, operators, sources int) *Recorder {
	return &Recorder{
		batches: ring[api.Batch]{most: keptBatches}, points: ring[api.Point]{most: keptPoints}, spans: ring[*span]{most: recentSpans},
		open: newSpan(started, operators, make([]flow, sources)), work: make([]Work, operators), queues: make([]queue, sources),
		outputs: map[int]*output{},
	}
}

// Add records a batch that has rows for the given outputs, and returns its latency. It keeps the
// batch's stages, but none of the slices.
func (r *Recorder) Add(b api.Batch, work []Work, intakes []Intake, outputs []int) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.totals.Batches == 0 {
		r.planned = b.Started
		for i, in := range intakes { // what was there at the start is no growth
			r.open.flows[i].lag = in.Lag + in.Taken
			r.open.flows[i].lagBefore = r.open.flows[i].lag
		}
	}
	ended := b.Started.Add(b.Took)
	for i, in := range intakes {
		if oldest, ok := r.queues[i].serve(r.planned, in); ok {
			b.Latency = max(b.Latency, ended.Sub(oldest))
		}
	}
	r.planned = b.Started
	r.batches.push(b)
	// A batch's rows are those that arrived until it started or, if they were waiting, those that the
	// job could do until it ended. Rates are steady only if they are measured to the same moment.
	cut := b.Started
	if b.Backlog || r.totals.Batches == 0 {
		cut = ended
	}
	r.count(b, work)
	r.follow(b, outputs)
	r.open.add(cut, b, work, intakes)
	if cut.Sub(r.open.from) >= spanLength {
		point := r.open.point()
		point.Latency = max(point.Latency, r.longestWait(ended))
		r.points.push(point)
		r.spans.push(r.open)
		r.open = newSpan(cut, len(work), r.open.flows)
	}
	return b.Latency
}

func (r *Recorder) count(b api.Batch, work []Work) {
	t := &r.totals
	t.Batches, t.Rows, t.Bytes, t.Late = t.Batches+1, t.Rows+b.Rows, t.Bytes+b.Bytes, t.Late+b.Late
	observe(&t.Took, b.Took)
	for i, w := range work {
		r.work[i].add(w)
	}
}

func observe(h *api.Histogram, d time.Duration) {
	bucket, _ := slices.BinarySearch(api.Bounds[:], d.Seconds())
	h.Buckets[bucket]++
	h.Sum += d
}

func (w *Work) add(other Work) {
	w.Rows, w.Late, w.DeadLetters = w.Rows+other.Rows, w.Late+other.Late, w.DeadLetters+other.DeadLetters
	w.Busy, w.tasks, w.input, w.largest = w.Busy+other.Busy, w.tasks+other.tasks, w.input+other.input, w.largest+other.largest
}

// Batches returns up to limit of the last batches, the newest first.
func (r *Recorder) Batches(limit int) []api.Batch {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.batches.newest(limit)
}

// Timeline returns a point for each of the last seconds or longer batches, the oldest first.
func (r *Recorder) Timeline() []api.Point {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.points.all()
}

// Measure fills in the totals, rates and shares of a status, which must list all operators and sources.
func (r *Recorder) Measure(s *api.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	spans := append(r.spans.all(), r.open)
	recent, trend := merge(spans), merge(spans[max(len(spans)-1-trendSpans, 0):])
	s.Totals, s.Recent = r.totals, recent.point()
	var busy time.Duration
	for _, w := range recent.work {
		busy += w.Busy
	}
	for i, w := range recent.work {
		o, total := &s.Operators[i], r.work[i]
		o.Rows, o.Late, o.DeadLetters, o.Busy = total.Rows, total.Late, total.DeadLetters, total.Busy
		o.Rate, o.Share, o.Tasks = recent.perSecond(w.Rows), ratio(w.Busy, busy), ratio(w.tasks, w.runs)
		o.Skew = ratio(w.ifAllLargest, w.input)
	}
	for i, f := range recent.flows {
		source := &s.Sources[i]
		source.Rate, source.LagChange = recent.perSecond(f.rows), trend.perSecond(f.lag-trend.flows[i].lagBefore)
		if source.LagChange < 0 {
			const year = 365 * 24 * 3600
			s.TimeLeft = max(s.TimeLeft, time.Duration(min(float64(f.lag)/-source.LagChange, year)*float64(time.Second)))
		}
	}
}

// ratio is a over b, or 0 if b is.
func ratio[T ~int64](a, b T) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
}
