package scheduler

import (
	"slices"
	"time"
)

// BatchStats is what the controllers learn from a finished batch.
type BatchStats struct {
	Interval    time.Duration // in force for this batch
	Took        time.Duration // from planning to commit
	Rows, Bytes int64         // of input
	Backlog     bool          // the byte budget left input unread
	Early       bool          // its input was cut before the last batch had ended
}

func (b BatchStats) empty() bool { return b.Rows == 0 && b.Bytes == 0 }

const (
	costSamples   = 12
	recentBatches = 3 // the fewest whose median hides a stall
	steadyBatches = 7 // more would not settle within ten batches of a step
	minPairs      = 3
	sizeSpread    = 1.25 // batches nearer in size than this say nothing about the cost of a unit
)

// A costModel fits took = fixed + perUnit*size to the last few batches. It works in medians (Theil and
// Sen's estimator), so one stalled batch changes nothing. Times are in seconds.
type costModel struct {
	samples []costSample // oldest first
	perUnit float64
	fitted  bool // perUnit has been measured
}

type costSample struct{ size, took float64 }

func (m *costModel) add(size int64, took time.Duration) {
	m.samples = slide(m.samples, costSample{float64(size), took.Seconds()}, costSamples)
	slopes := make([]float64, 0, costSamples*costSamples/2)
	for i, a := range m.samples {
		for _, b := range m.samples[:i] {
			if a.differsFrom(b) {
				slopes = append(slopes, (a.took-b.took)/(a.size-b.size))
			}
		}
	}
	if len(slopes) >= minPairs {
		m.perUnit, m.fitted = max(median(slopes), 0), true
	}
}

func (a costSample) differsFrom(b costSample) bool {
	return max(a.size, b.size) > sizeSpread*min(a.size, b.size)
}

// fixed is the part of the recent batches' time that their size does not explain. It is negative
// when large batches cost more for each unit than small ones. While sizes are steady it looks back over
// as many as batches, which evens out noise.
func (m *costModel) fixed(batches int) float64 {
	rest := make([]float64, 0, batches)
	for _, s := range slices.Backward(m.samples) {
		if len(rest) == batches || len(rest) >= recentBatches && s.differsFrom(m.samples[len(m.samples)-1]) {
			break
		}
		rest = append(rest, s.took-m.perUnit*s.size)
	}
	return median(rest)
}

// slide appends v to a window of at most n values.
func slide[T any](window []T, v T, n int) []T {
	if len(window) == n {
		window = slices.Delete(window, 0, 1)
	}
	return append(window, v)
}

// median sorts values and returns the middle one, or the lower of the two.
func median(values []float64) float64 {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func clamp[T ~int | ~int64 | ~float64](v, least, most T) T { return min(max(v, least), most) }
