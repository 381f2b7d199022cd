package driver

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/scheduler"
)

// pace decides when batches run and how large they are.
type pace struct {
	auto *scheduler.Interval
	rate *scheduler.Rate
	// Batches are cut at the multiples of panes. Windows fire at those of slides, and are all empty
	// span after the last row.
	panes, slides []time.Duration
	span          time.Duration

	lastStart time.Time
	backlog   bool // the last batch left input behind
	retuned   bool // the interval has been changed since that batch
	lead      leadUp
	lastTook  time.Duration
	stalled   bool // the last batch took far longer than the one before
}

// A leadUp is what went before the tasks of the batch that was last planned.
type leadUp struct{ delay, planning time.Duration }

// maxBatchBytes is the largest batch by default. Larger ones gain no throughput.
const maxBatchBytes = 512 << 20

func (d *Driver) openPace() error {
	d.pace.auto, d.pace.rate = intervalControl(d.settings), rateControl(d.settings)
	for _, n := range d.graph.Nodes {
		if n.Pane > 0 {
			d.pace.panes = append(d.pace.panes, n.Pane)
		}
		if n.Slide > 0 && !slices.Contains(d.pace.slides, n.Slide) {
			d.pace.slides = append(d.pace.slides, n.Slide)
		}
		d.pace.span += n.Span
	}
	d.openLedger()
	return nil
}

func intervalControl(s Settings) *scheduler.Interval {
	return scheduler.NewInterval(s.Auto.Min, s.Auto.Max, s.Auto.Target)
}

func rateControl(s Settings) *scheduler.Rate {
	return scheduler.NewRate(cmp.Or(int64(s.Batch.MaxBytes), min(memoryBudget(s)/16, maxBatchBytes)))
}

// retune follows a change of the settings. A controller keeps what it has learnt unless its own change.
func (p *pace) retune(old, next Settings) {
	if next.Auto != old.Auto {
		p.auto = intervalControl(next)
	}
	if next.Batch != old.Batch {
		p.rate = rateControl(next)
	}
	p.retuned = p.retuned || next.Interval != old.Interval || next.Auto != old.Auto && next.Interval == Auto
}

func (d *Driver) interval() time.Duration {
	if d.settings.Interval == Auto {
		return d.pace.auto.Next()
	}
	return time.Duration(d.settings.Interval)
}

// batchTime returns the time of a batch that starts now: the last tick or pane edge. It never
// decreases, so missed ticks merge and a clock that is set back does no harm.
func (d *Driver) batchTime(now time.Time) int64 {
	at := now.UnixNano()
	if d.settings.Interval != Auto {
		at = plan.Floor(at, d.interval())
		for _, pane := range d.pace.panes {
			at = max(at, plan.Floor(now.UnixNano(), pane))
		}
	}
	return max(at, d.ledger.time)
}

// nextMultiple returns the first multiple of any of the periods that is after t.
func nextMultiple(t int64, periods []time.Duration) int64 {
	next := int64(plan.EndOfTime)
	for _, period := range periods {
		next = min(next, plan.Floor(t, period)+int64(period))
	}
	return next
}

// drainPoll is how often a drain asks receivers that had nothing.
const drainPoll = 5 * time.Millisecond

// due returns when the batch after one with the given time should start.
func (d *Driver) due(last int64) int64 {
	last = min(last, d.now().UnixNano())
	due := plan.Floor(last, d.interval()) + int64(d.interval())
	if d.settings.Interval == Auto {
		due = d.pace.lastStart.Add(d.interval()).UnixNano()
	}
	return min(due, nextMultiple(last, d.pace.panes))
}

// overdue returns how late a batch is that starts now. Downtime does not count, nor a change of the interval.
func (d *Driver) overdue() time.Duration {
	if d.pace.lastStart.IsZero() || d.pace.retuned {
		return 0
	}
	last := d.batchTime(d.pace.lastStart) // with a head start, its time is older than its start
	return max(time.Duration(d.now().UnixNano()-d.due(last)), 0)
}

// waitForTick returns when the next batch is due: at once under a backlog, or if the interval changes.
func (d *Driver) waitForTick() error {
	if d.pace.backlog && !d.graph.Lockstep {
		return nil
	}
	wait := time.Duration(d.due(d.ledger.time) - d.now().UnixNano())
	if d.settings.Drain {
		wait = min(wait, drainPoll)
	}
	return d.sleep(min(wait, d.interval()), func() bool { return d.pace.retuned })
}

// observe feeds a batch that took input to the controllers.
func (d *Driver) observe(done *execution, took time.Duration) {
	stats := scheduler.BatchStats{Interval: d.interval(), Took: took, Backlog: d.pace.backlog}
	if d.early.current != nil { // or batches would grow on work that was done in another's time
		stats.Early, stats.Took = true, took+done.timeSaved(d.roster.slots)
	}
	for _, s := range d.sources {
		stats.Rows += done.work[s.node.ID].Rows
		stats.Bytes += inputBytes(done.plan.Inputs[s.id])
	}
	d.pace.learn(stats)
	d.pace.lastStart = d.now().Add(-took)
	d.log.Debug("batch", "id", done.plan.Batch, "rows", stats.Rows, "bytes", stats.Bytes, "took", took, "backlog", stats.Backlog)
}

// stallFactor is above the doubling by which batches grow.
const stallFactor = 3

// learn leaves out a batch that ran beside a stalled one. The controllers see past one slow batch, but
// would take the same stall in two for a lasting change.
func (p *pace) learn(b scheduler.BatchStats) {
	repeats := b.Early && p.stalled
	p.stalled, p.lastTook = !repeats && p.lastTook > 0 && b.Took > stallFactor*p.lastTook, b.Took
	if !repeats {
		p.auto.Observe(b)
		p.rate.Observe(b)
	}
}
