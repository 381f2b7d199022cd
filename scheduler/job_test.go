package scheduler

import (
	"math"
	"math/rand/v2"
	"time"
)

const rowBytes = 100

type tuner interface {
	Next() time.Duration
	Observe(BatchStats)
}

// das is the rule of Das et al. (SoCC 2014), who take 0.7 for rho. It iterates towards the interval of
// which a batch takes that share, but shrinks if two batches were over it and the longer was further over.
type das struct {
	rho          float64
	before, last BatchStats
}

func (d *das) Observe(b BatchStats) { d.before, d.last = d.last, b }

func (d *das) Next() time.Duration {
	small, large := d.before, d.last
	if small.Interval > large.Interval {
		small, large = large, small
	}
	ratio := func(b BatchStats) float64 { return float64(b.Took) / float64(b.Interval) }
	next := time.Duration(float64(d.last.Took) / d.rho)
	if small.Interval > 0 && ratio(large) > ratio(small) && ratio(small) > d.rho {
		next = small.Interval * 3 / 4
	}
	return max(next, time.Millisecond)
}

type fixedInterval time.Duration

func (f fixedInterval) Next() time.Duration { return time.Duration(f) }
func (fixedInterval) Observe(BatchStats)    {}

// A job simulates the batch loop: rows arrive, and each batch takes what its budget allows.
type job struct {
	tuner   tuner
	rate    *Rate
	arrive  func(at float64) float64   // rows a second
	cost    func(rows float64) float64 // seconds
	noise   float64
	stall   time.Duration // added to the next batch
	rand    *rand.Rand
	now     float64
	unread  float64
	took    time.Duration
	waited  float64 // row-seconds from arrival to commit
	rowsOut float64
}

func newJob(t tuner, rowsASecond float64, cost func(float64) float64) *job {
	return &job{tuner: t, rate: NewRate(256 << 20), arrive: steady(rowsASecond), cost: cost, rand: rand.New(rand.NewPCG(1, 2))}
}

func steady(rows float64) func(float64) float64 { return func(float64) float64 { return rows } }

func linear(fixed, perRow time.Duration) func(float64) float64 {
	return func(rows float64) float64 { return fixed.Seconds() + rows*perRow.Seconds() }
}

func (j *job) batch() BatchStats {
	interval := j.tuner.Next()
	span := max(interval, j.took).Seconds()
	arrived := span * j.arrive(j.now)
	j.now, j.waited, j.unread = j.now+span, j.waited+(j.unread+arrived/2)*span, j.unread+arrived
	rows := math.Floor(min(j.unread, float64(j.rate.Bytes(interval)/rowBytes)))
	j.unread -= rows
	j.took, j.stall = seconds(j.cost(rows)*(1+j.noise*(2*j.rand.Float64()-1)))+j.stall, 0
	j.waited, j.rowsOut = j.waited+rows*j.took.Seconds(), j.rowsOut+rows
	b := BatchStats{Interval: interval, Took: j.took, Rows: int64(rows), Bytes: int64(rows) * rowBytes, Backlog: j.unread >= 1}
	j.tuner.Observe(b)
	j.rate.Observe(b)
	return b
}

func (j *job) run(batches int) (all []BatchStats) {
	for range batches {
		all = append(all, j.batch())
	}
	return all
}

// An outcome is the mean seconds from arrival to commit, the share of the time that batches took, and
// the share of them that overran their interval.
type outcome struct{ delay, busy, overruns float64 }

func (j *job) runFor(d time.Duration) (o outcome) {
	j.waited, j.rowsOut = 0, 0
	start, batches := j.now, 0.0
	for ; j.now < start+d.Seconds(); batches++ {
		b := j.batch()
		o.busy += b.Took.Seconds()
		if b.Took > b.Interval {
			o.overruns++
		}
	}
	return outcome{j.waited / j.rowsOut, o.busy / (j.now - start), o.overruns / batches}
}
