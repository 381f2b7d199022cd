package driver

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/weirstream/weir/executor"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/scheduler"
)

// headStarts is what the driver keeps of them.
type headStarts struct {
	current, next *headStart // of the running batch and of the one after it, or nil
	tasks         uint64     // how many have been started
	notBefore     time.Time
}

// A headStart is the next batch under a backlog, cut while the current one runs, so that its source tasks
// can use the slots that the ends of stages and the commit leave idle.
//
// The batch takes its time and input from the cut. It is still planned, scheduled and committed in its
// turn, and an attempt takes over an early task only if that was told the same as the attempt would be.
type headStart struct {
	time, clock int64
	answers     []answer      // by source
	answered    chan struct{} // closed once they are set

	batch  *plan.Batch         // what the early tasks were told; nil if there are none
	tasks  map[int][]earlyTask // by root
	cancel context.CancelFunc  // drops them
}

type earlyTask struct {
	id uint64
	on scheduler.ExecutorID
}

const (
	// firstEarlyID keeps the files of early tasks apart from those of attempts.
	firstEarlyID = 1 << 62
	// declinedFor is how long batches go without a head start after an executor has declined one.
	declinedFor = time.Minute
)

// lookAhead gives the batch after p a head start, if it can have one.
func (d *Driver) lookAhead(p *checkpoint.Plan, mode executor.Mode) {
	at := max(d.batchTime(d.now()), p.Time)
	if !d.mayLookAhead() || nextMultiple(p.Time, d.pace.slides) < at {
		return
	}
	h := &headStart{time: at, clock: d.now().UnixNano(), answered: make(chan struct{}), cancel: func() {}}
	d.early.next = h
	limits := d.shareLimits(mode)
	for i := range limits {
		limits[i].Held = nil // it is empty, and the loop's to change
	}
	d.background.Go(func() {
		h.answers = d.askAll(limits, true)
		close(h.answered)
		d.post(func() {
			if x := d.running; x != nil && x.plan == p {
				d.startEarly(h, x)
			}
		})
	})
}

// mayLookAhead rules out all that makes a batch's input, or what its tasks may do, wait for the last one.
func (d *Driver) mayLookAhead() bool {
	waits := func(s *source) bool {
		caps := d.settings.Operators[s.node.Label]
		return s.receiver != nil || s.aligned() || caps.MaxRate+caps.MaxPartitionRate > 0 || s.watermark != nil && len(s.watermark.Held()) > 0
	}
	limited := func(stage *plan.Stage) bool { return stage.Root.Source != nil && d.maxRunning(stage) > 0 }
	return d.pace.backlog && d.rig == nil && !d.graph.Lockstep && !d.graph.HasEffects() &&
		!d.pace.rate.Probing() && !d.now().Before(d.early.notBefore) &&
		!slices.ContainsFunc(d.sources, waits) && !slices.ContainsFunc(d.graph.Stages, limited)
}

// startEarly sends each source task of the next batch to where the like task of x runs.
func (d *Driver) startEarly(h *headStart, x *execution) {
	ctx, cancel := context.WithCancel(d.ctx)
	h.batch, h.tasks, h.cancel = h.following(x.batch), map[int][]earlyTask{}, cancel
	h.batch.Sample = d.reports.samplesDue()
	places, byExecutor := x.places(), map[scheduler.ExecutorID][]executor.EarlyTask{}
	for i, s := range d.sources {
		root := s.node.ID
		if len(places[root]) == 0 || h.answers[i].err != nil {
			continue
		}
		for partition, splits := range h.answers[i].tasks {
			d.early.tasks++
			task := earlyTask{firstEarlyID + d.early.tasks, places[root][partition%len(places[root])]}
			spec := plan.Spec{Attempt: task.id, Partition: partition, Splits: splits}
			h.tasks[root], byExecutor[task.on] = append(h.tasks[root], task), append(byExecutor[task.on], executor.EarlyTask{Root: root, Spec: spec})
		}
	}
	declined := func(executor.Declined) error {
		d.post(func() { d.early.notBefore = d.now().Add(declinedFor) })
		return nil
	}
	for id, tasks := range byExecutor {
		if p := d.roster.peers[id]; p != nil {
			d.background.Go(func() { // if it fails, the attempts do all the work
				_ = executor.StartEarly.Do(ctx, p.conn, executor.HeadStart{Batch: h.batch, Tasks: tasks}, declined)
			})
		}
	}
}

// following returns what the batch after b will tell its source tasks if nothing changes.
func (h *headStart) following(b *plan.Batch) *plan.Batch {
	next := *b
	next.ID, next.Time, next.Previous, next.Clock, next.Marks = b.ID+1, h.time, b.Time, h.clock, maps.Clone(b.Marks)
	for source, marks := range b.Marks {
		next.Marks[source] = plan.Marks{Late: marks.Close, Close: marks.Close}
	}
	return &next
}

// places returns, for each first stage, the executors of its attempts. They come in turns, so that any
// first few are spread as evenly as all.
func (x *execution) places() map[int][]scheduler.ExecutorID {
	places := map[int][]scheduler.ExecutorID{}
	for _, stage := range x.stages {
		if len(stage.Parents) > 0 {
			continue
		}
		counts := map[scheduler.ExecutorID]int{}
		for _, a := range x.attempts {
			if a.Stage == stage.ID && a.Failure == nil && !a.cancelled {
				counts[a.Executor]++
			}
		}
		for len(counts) > 0 {
			for _, id := range slices.Sorted(maps.Keys(counts)) {
				if places[stage.ID], counts[id] = append(places[stage.ID], id), counts[id]-1; counts[id] == 0 {
					delete(counts, id)
				}
			}
		}
	}
	return places
}

// adopt has the tasks of a source's stage take over from the early ones, or drops those if they are no good for the batch.
func (h *headStart) adopt(b *plan.Batch, root int, tasks []scheduler.Task, specs []plan.Spec) {
	if h == nil || h.batch == nil || b.ID < h.batch.ID { // the last is a rerun of an earlier batch
		return
	}
	if !reflect.DeepEqual(forSources(*h.batch), forSources(*b)) {
		h.cancel()
		h.batch = nil
		return
	}
	for i, early := range h.tasks[root] {
		if specs[i].Adopts = early.id; tasks[i].Affinity == scheduler.Anywhere {
			tasks[i] = scheduler.Task{Affinity: scheduler.HoldsBlock, Prefer: early.on}
		}
	}
}

// forSources clears what has no bearing on the results of a source's stage. Windows close after a shuffle.
func forSources(b plan.Batch) plan.Batch {
	b.Commits, b.MaxInline, b.Sample, b.Marks = false, 0, nil, maps.Clone(b.Marks)
	for source, marks := range b.Marks {
		b.Marks[source] = plan.Marks{Late: marks.Late}
	}
	return b
}

// timeSaved estimates how much longer the batch's source tasks would have taken with no head start.
func (x *execution) timeSaved(slots int) time.Duration {
	var total, longest, waited time.Duration
	for _, a := range x.attempts {
		if x.specs[a.Stage][a.Task].Adopts != 0 && a.Result != nil {
			total, longest, waited = total+a.Took, max(longest, a.Took), max(waited, a.ended.Sub(a.launched))
		}
	}
	return max(max(longest, total/time.Duration(max(slots, 1)))-waited, 0)
}
