package scheduler

import (
	"math"
	"time"
)

const (
	firstBudget = 64 << 20
	minBudget   = 64 << 10
	// Under a backlog a batch should take the interval, but at least this long and this many times
	// its fixed cost.
	backlogBatch = 500 * time.Millisecond
	fixedCostsIn = 10
	// A probe is this many times smaller than the budget, and is good for this many batches.
	probeShare, probeLasts = 32, 20
	// Work is superlinear when its fixed cost comes out below minus this share of a batch's time.
	superlinear = 0.25
)

// A Rate sets how many bytes of input a batch may take. The budget grows only after a batch has used
// it and shrinks only after two slow batches, so neither idling nor one stall moves it. Where
// larger batches cost more for each byte, as with joins, it seeks the size with the best throughput.
//
// While batches are of one size, a slow machine looks just like a larger fixed cost. So they are made
// longer for a fixed cost only as far as a probe, one very small batch, confirms it.
type Rate struct {
	most, budget int64
	aim          time.Duration // how long a batch of that size should take; 0 before the first
	length       time.Duration // backlogBatch, or less while work is superlinear
	cost         costModel
	lastSpeed    float64 // bytes a second

	probing   bool    // the next batch is a probe
	confirmed float64 // the fixed seconds that the last probe showed
	trusted   int     // for how many more batches
}

// NewRate returns a controller whose budget is never above maxBytes, which must be positive.
func NewRate(maxBytes int64) *Rate {
	return &Rate{most: maxBytes, budget: min(firstBudget, maxBytes), length: backlogBatch}
}

// Bytes returns the budget of the next batch.
func (r *Rate) Bytes(interval time.Duration) int64 {
	if r.probing {
		return r.bound(float64(r.budget) / probeShare)
	}
	if r.aim == 0 || interval <= r.aim {
		return r.budget
	}
	return r.bound(float64(r.budget) * float64(interval) / float64(r.aim))
}

// Probing reports whether the next batch is a probe, which must be cut and run by itself.
func (r *Rate) Probing() bool { return r.probing }

// Observe takes the outcome of a batch.
func (r *Rate) Observe(b BatchStats) {
	if b.Bytes <= 0 {
		return
	}
	r.cost.add(b.Bytes, b.Took)
	if r.probing && b.Early { // it was cut before the probe was asked for
		return
	}
	if r.probing {
		r.probing, r.confirmed, r.trusted = false, b.Took.Seconds()-float64(b.Bytes)/r.lastSpeed, probeLasts
		return
	}
	budget := float64(r.Bytes(b.Interval))
	r.takeAim(b)
	speed := float64(b.Bytes) / max(b.Took, 1).Seconds()
	switch fits := r.aim.Seconds() * speed; {
	case b.Took <= r.aim:
		budget = clamp(fits, budget, max(budget, 2*float64(b.Bytes)))
	case r.lastSpeed > 0:
		budget = clamp(r.aim.Seconds()*max(speed, r.lastSpeed), budget/4, budget)
	}
	r.budget, r.lastSpeed = r.bound(budget), speed
}

// takeAim decides how long a full batch should take.
func (r *Rate) takeAim(b BatchStats) {
	fixed := 0.0
	if r.cost.fitted {
		fixed = r.cost.fixed(recentBatches)
	}
	if b.Backlog && fixed < -superlinear*b.Took.Seconds() {
		r.length = max(min(r.length, b.Took)*3/4, backlogBatch/10)
	} else {
		r.length = min(r.length+r.length/16, backlogBatch)
	}
	usual := max(b.Interval, r.length)
	r.trusted = max(r.trusted-1, 0)
	r.probing = b.Backlog && r.trusted == 0 && seconds(fixedCostsIn*fixed) > usual
	r.aim = max(usual, seconds(fixedCostsIn*min(fixed, r.confirmed)))
}

func (r *Rate) bound(bytes float64) int64 {
	if bytes >= float64(r.most) {
		return r.most
	}
	return min(max(int64(bytes), minBudget), r.most)
}

// capSlack is how late a batch may start and still get the rows for all the time since the last.
const capSlack = 100 * time.Millisecond

// A Cap turns a limit in rows a second into a limit for each batch. Fractions of a row carry over, but
// unused rows do not, so idling earns no burst. The zero value is ready to use.
type Cap struct {
	rows    float64 // negative for debt
	at      time.Time
	limited bool
}

// Allow returns how many rows the batch that starts now may take. Zero means none, so the source must
// sit this batch out. A rate of zero is no cap, and gives [math.MaxInt64].
func (c *Cap) Allow(now time.Time, rate int64, interval time.Duration) int64 {
	if rate <= 0 {
		*c = Cap{}
		return math.MaxInt64
	}
	elapsed := interval
	if c.limited {
		elapsed = max(now.Sub(c.at), 0)
	}
	const rounding = 1e-6
	most := math.Ceil(float64(rate)*max(interval, min(elapsed, capSlack)).Seconds() - rounding)
	c.rows += float64(rate) * elapsed.Seconds()
	if most = max(most, 1); c.rows >= most+1 {
		c.rows = most
	}
	c.at, c.limited = now, true
	return int64(clamp(c.rows+rounding, 0, min(most, 1<<62)))
}

// Spend records the rows that a batch took. Any above its allowance come out of later batches.
func (c *Cap) Spend(rows int64) {
	if c.limited {
		c.rows -= float64(rows)
	}
}
