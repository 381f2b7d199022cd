package driver

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/executor"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/plan"
)

// planInput adds to a batch's plan what the sources have for it.
func (d *Driver) planInput(p *checkpoint.Plan, mode executor.Mode) error {
	start, delay := time.Now(), d.overdue()
	var answers []answer
	if h := d.early.current; h != nil {
		<-h.answered
		answers = h.answers
	} else {
		limits := d.shareLimits(mode)
		for _, s := range d.sources {
			if s.receiver != nil {
				d.placeReceiver(s, mode)
			}
		}
		answers = d.askAll(limits, false)
	}
	errs := make([]error, len(d.sources))
	for i, s := range d.sources {
		errs[i] = d.accept(s, answers[i], p.Inputs[s.id])
	}
	for _, s := range d.sources {
		d.announceSource(s)
	}
	d.pace.lead, d.pace.retuned = leadUp{delay: delay, planning: time.Since(start)}, false
	d.pace.backlog = slices.ContainsFunc(d.sources, func(s *source) bool { return s.backlog })
	return cmp.Or(errs...)
}

// shareLimits divides the batch's byte budget equally or, if some sources have a backlog, gives those
// all but a little for each of the others. A source that must sit out gets no bytes.
func (d *Driver) shareLimits(mode executor.Mode) []dstream.Limits {
	now, interval, behind := d.now(), d.interval(), 0
	for _, s := range d.sources {
		if s.backlog {
			behind++
		}
	}
	budget, shares := d.pace.rate.Bytes(interval), make([]dstream.Limits, len(d.sources))
	part := budget / int64(max(len(d.sources), 1))
	if behind > 0 {
		part /= 8
	}
	for i, s := range d.sources {
		limits := dstream.Limits{Bytes: part, Tasks: max(d.roster.slots, 1), Draining: mode == executor.Draining, Now: now}
		if s.backlog {
			limits.Bytes = (budget - part*int64(len(d.sources)-behind)) / int64(behind)
		}
		if s.watermark != nil {
			limits.Held = s.watermark.Held()
		}
		caps := d.settings.Operators[s.node.Label]
		rows, each := s.rowCap.Allow(now, caps.MaxRate, interval), s.partitionCap.Allow(now, caps.MaxPartitionRate, interval)
		if each != math.MaxInt64 {
			s.partitionCap.Spend(each)
		}
		limits.Bytes, limits.Rows, limits.PartitionRows = max(limits.Bytes, 1), zeroIfUnlimited(rows), zeroIfUnlimited(each)
		if mode == executor.Stopped {
			limits.Rows, limits.PartitionRows = 0, 0
		}
		if s.ended || mode == executor.Stopped && s.receiver == nil || mode != executor.Stopped && min(rows, each) == 0 {
			limits.Bytes = 0
		}
		shares[i] = limits
	}
	return shares
}

func zeroIfUnlimited(rows int64) int64 {
	if rows == math.MaxInt64 {
		return 0
	}
	return rows
}

// An answer is what a source has for a batch.
type answer struct {
	dstream.Offer[[]byte]
	limits dstream.Limits
	tasks  [][]plan.Split
	moved  map[string][]byte
	err    error
}

// askAll asks all sources at once. With no receivers among them, it may run beside the loop.
//
// A source gets two tasks for each slot, so that little of the stage is left when a slot runs out of them.
// With a head start the next batch fills that gap, and one task is better: it combines more rows.
func (d *Driver) askAll(limits []dstream.Limits, early bool) []answer {
	answers, tasksPerSlot := make([]answer, len(d.sources)), 2
	if early {
		tasksPerSlot = 1
	}
	var asking sync.WaitGroup
	for i, s := range d.sources {
		a := &answers[i]
		if a.limits = limits[i]; a.limits.Bytes == 0 && s.receiver == nil {
			continue
		}
		ask := func() {
			a.err = plan.Protect(func() (err error) {
				a.Offer, a.moved, err = s.planner.Next(d.ctx, a.limits)
				return err
			})
			a.tasks = packTasks(a.Splits, int64(tasksPerSlot*a.limits.Tasks))
		}
		if i == len(d.sources)-1 {
			ask()
		} else {
			asking.Go(ask)
		}
	}
	asking.Wait()
	return answers
}

// accept makes a source's answer its input to a batch. A source that fails after it has once worked sits the batch out.
func (d *Driver) accept(s *source, a answer, input *checkpoint.Input) (err error) {
	offer, limits := a.Offer, a.limits
	s.backlog, input.Moved = false, a.moved
	if limits.Bytes == 0 && s.receiver == nil {
		return nil
	}
	if err := a.err; err != nil {
		if fault.IsPermanent(err) || !s.planned && s.receiver == nil {
			return s.blame(err)
		}
		if s.problem != err.Error() && d.ctx.Err() == nil {
			d.log.Warn("a source is failing; it will be tried again for each batch", "source", s.subject, "error", err)
		}
		s.problem = err.Error()
		return nil
	}
	s.problem = ""
	if limits.Bytes == 0 {
		return nil
	}
	s.planned, s.ended = true, offer.Ended
	input.Tasks, input.Lag = a.tasks, offer.Lag
	if s.aligned() {
		if input.Tasks, err = s.alignedTasks(offer); err != nil {
			return err
		}
	}
	if input.Lag == nil {
		input.Lag = map[string]int64{} // nil stands for a source that was not asked
	}
	s.lags, s.lag = offer.Lag, 0
	for _, lag := range offer.Lag {
		s.lag += max(lag, 0)
	}
	s.backlog = s.lag > 0 && len(offer.Splits) > 0 && limits.Rows+limits.PartitionRows == 0
	return nil
}

// packTasks gives each split a task while they are few. Many are joined, in order, into tasks of
// about equal size.
func packTasks(splits []dstream.Split[[]byte], most int64) (tasks [][]plan.Split) {
	const opening = 4 << 10 // what a split costs beyond its bytes
	var total, done int64
	for _, split := range splits {
		total += split.Bytes + opening
	}
	for _, split := range splits {
		cost := split.Bytes + opening
		if len(tasks) == 0 || int64(len(splits)) <= most || (done+cost/2)*most/total >= int64(len(tasks)) {
			tasks = append(tasks, nil)
		}
		tasks[len(tasks)-1], done = append(tasks[len(tasks)-1], plan.Split(split)), done+cost
	}
	return tasks
}

func inputBytes(input *checkpoint.Input) (bytes int64) {
	for _, splits := range input.Tasks {
		for _, split := range splits {
			bytes += split.Bytes
		}
	}
	return bytes
}
