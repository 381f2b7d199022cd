package driver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/executor"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/rpc"
	"github.com/weirstream/weir/scheduler"
)

// An execution is one run of a batch's stages.
type execution struct {
	plan     *checkpoint.Plan
	batch    *plan.Batch
	stages   []scheduler.Stage
	specs    map[int][]plan.Spec // by root
	started  time.Time
	oldest   uint64 // its first attempt
	attempts map[scheduler.AttemptID]*attempt

	warned  bool // of a retry; the others of a batch mostly have the same cause
	over    bool
	err     error
	winners map[int][]*attempt // by root and task
	work    []plan.Work        // by node, over the winners
}

// An attempt is a launched task and, once it has ended, its report.
type attempt struct {
	scheduler.Attempt
	executor.Report
	launched, ended time.Time
	cancelled       bool // so that its report is no news
}

// execute runs a planned batch on the executors.
func (d *Driver) execute(p *checkpoint.Plan, batch *plan.Batch) (*execution, error) {
	x := &execution{plan: p, batch: batch, started: d.now(), specs: map[int][]plan.Spec{}}
	for _, stage := range d.graph.Stages {
		d.addStage(x, stage)
	}
	tasks := 0
	for _, stage := range x.stages {
		tasks += len(stage.Tasks)
	}
	x.attempts = make(map[scheduler.AttemptID]*attempt, tasks)
	d.running = x
	defer func() { d.running = nil }()
	d.decide(scheduler.Submitted{Stages: x.stages, Interval: d.interval()})
	if err := d.until(func() bool { return x.over }); err != nil {
		return nil, err
	}
	return x, x.err
}

// describe turns a plan into what tasks are told.
func (d *Driver) describe(p *checkpoint.Plan, commits bool) *plan.Batch {
	batch := &plan.Batch{
		ID: p.Batch, Time: p.Time, Previous: p.Previous, Clock: p.Clock, Commits: commits, Sample: d.reports.samplesDue(),
		Marks: map[int]plan.Marks{}, Layouts: map[int]plan.Layout{},
	}
	if commits && !d.outboxesCrowdMemory() {
		batch.MaxInline = blob.MaxInline
	}
	for _, s := range d.sources {
		if s.watermark != nil {
			batch.Marks[s.node.ID] = p.Inputs[s.id].Marks
		}
	}
	for _, t := range d.tables {
		batch.Tables = append(batch.Tables, p.Tables[t.Name])
	}
	for _, stage := range d.graph.Stages {
		if s := d.shuffles[stage.Root.ID]; s != nil {
			d.lay(s)
			batch.Layouts[s.node.ID] = s.layout
		}
	}
	if p.Layouts != nil && p.Graph == d.checkpoint.fingerprint {
		batch.Layouts = p.Layouts
	}
	return batch
}

func (d *Driver) addStage(x *execution, stage *plan.Stage) {
	root, shuffle := stage.Root, d.shuffles[stage.Root.ID]
	if saving := shuffle != nil && x.batch.Commits && shuffle.ahead.Load(); !x.batch.Fires(root.Every) && !saving {
		return
	}
	s := scheduler.Stage{ID: root.ID}
	switch {
	case shuffle != nil:
		s.Tasks, x.specs[root.ID] = d.shuffleTasks(shuffle, x)
	case root.ReadBy != nil:
		x.specs[root.ID] = nil
	case root.Source != nil:
		s.Tasks, x.specs[root.ID] = d.sourceTasks(root, x.plan)
		d.early.current.adopt(x.batch, root.ID, s.Tasks, x.specs[root.ID])
	default: // a static RDD
		s.Tasks, x.specs[root.ID] = make([]scheduler.Task, 1), make([]plan.Spec, 1)
	}
	for _, parent := range stage.Parents {
		if _, runs := x.specs[parent]; runs && !slices.Contains(s.Parents, parent) {
			s.Parents = append(s.Parents, parent)
		}
	}
	s.Effects, s.MaxRunning = slices.ContainsFunc(stage.Nodes, func(n *plan.Node) bool { return n.Effects }), d.maxRunning(stage)
	x.stages = append(x.stages, s)
}

// maxRunning returns how many tasks of a stage may run at once, or 0 for any number.
func (d *Driver) maxRunning(stage *plan.Stage) (least int) {
	for _, n := range stage.Nodes {
		if limit := cmp.Or(d.settings.Operators[n.Label].MaxRunning, n.MaxRunning); limit > 0 {
			least = min(limit, cmp.Or(least, limit))
		}
	}
	return least
}

func (d *Driver) sourceTasks(n *plan.Node, p *checkpoint.Plan) (tasks []scheduler.Task, specs []plan.Spec) {
	s := d.sources[slices.IndexFunc(d.sources, func(s *source) bool { return s.node == n })]
	tasks, specs = slices.Grow(tasks, len(p.Inputs[s.id].Tasks)), slices.Grow(specs, len(p.Inputs[s.id].Tasks))
	for i, splits := range p.Inputs[s.id].Tasks {
		task := scheduler.Task{Key: splits[0].Partition}
		if n.OnDriver && s.receiver == nil {
			task.Affinity = scheduler.OnDriver
		} else if s.receiver != nil && s.receiver.host != nil {
			task = scheduler.Task{Affinity: scheduler.HoldsBlock, Prefer: s.receiver.host.ID}
		}
		tasks, specs = append(tasks, task), append(specs, plan.Spec{Partition: i, Splits: splits})
	}
	return tasks, specs
}

// decide gives the scheduler an event, and carries out its commands.
func (d *Driver) decide(event scheduler.Event) {
	x, locations := d.running, map[int][]executor.Location{}
	for _, command := range d.scheduler.Step(time.Now(), event) {
		switch c := command.(type) {
		case scheduler.Launch:
			if locations[c.Stage] == nil {
				locations[c.Stage] = d.locate(c.Inputs)
			}
			d.dispatch(x, c, locations[c.Stage])
		case scheduler.Cancel:
			if x != nil && x.attempts[c.Attempt.ID] != nil { // else it is of an abandoned batch
				x.attempts[c.Attempt.ID].cancelled = true
			}
			if p := d.roster.peers[c.Attempt.Executor]; p != nil {
				go func() { _, _ = executor.Cancel.Do(p.ctx, p.conn, uint64(c.Attempt.ID)) }() // it only saves work
			}
		case scheduler.Wake:
			d.alarm.Reset(time.Until(c.At))
		case scheduler.Complete:
			x.complete(c.Winners, len(d.graph.Nodes))
		case scheduler.Abort:
			x.over, x.err = true, x.attempts[c.Attempt.ID].Failure
		}
	}
}

func (d *Driver) locate(outputs []scheduler.Attempt) []executor.Location {
	locations := make([]executor.Location, len(outputs))
	for i, a := range outputs {
		locations[i] = executor.Location{Attempt: uint64(a.ID), Executor: a.Executor}
		if p := d.roster.peers[a.Executor]; p != nil {
			locations[i].Addr = p.addr
		}
	}
	return locations
}

// dispatch sends attempts to an executor, and posts their reports as they come.
func (d *Driver) dispatch(x *execution, c scheduler.Launch, inputs []executor.Location) {
	x.oldest = cmp.Or(x.oldest, d.roster.lastAttempt+1)
	launch, now := executor.Launch{Batch: x.batch, Root: c.Stage, Inputs: inputs, Oldest: x.oldest}, time.Now()
	launch.Specs = make([]plan.Spec, 0, len(c.Attempts))
	for _, a := range c.Attempts {
		spec := x.specs[c.Stage][a.Task]
		spec.Attempt, d.roster.lastAttempt = uint64(a.ID), max(d.roster.lastAttempt, uint64(a.ID))
		launch.Specs, x.attempts[a.ID] = append(launch.Specs, spec), &attempt{Attempt: a, launched: now}
	}
	p := d.roster.peers[c.Executor]
	d.background.Go(func() {
		err := executor.Run.Do(p.ctx, p.conn, launch, func(r executor.Report) error {
			d.post(func() { d.reported(x, r) })
			return nil
		})
		if errors.Is(err, rpc.ErrUnavailable) {
			p.lose(err)
		} else if err != nil && p.ctx.Err() == nil {
			d.fail(fmt.Errorf("running tasks on executor %s: %w", p.ID, err))
		}
	})
}

func (d *Driver) reported(x *execution, r executor.Report) {
	a := x.attempts[scheduler.AttemptID(r.Attempt)]
	if x != d.running || x.over || a.cancelled {
		return
	}
	a.Report, a.ended = r, time.Now()
	if r.Failure == nil {
		d.decide(scheduler.Succeeded{Attempt: a.ID, Took: r.Took})
		return
	}
	d.decide(scheduler.Failed{Attempt: a.ID, Cause: r.Failure.Cause, Holder: r.Failure.Holder})
	if !x.over && r.Failure.Cause == scheduler.Transient && !x.warned {
		x.warned = true
		d.log.Warn("a task failed and will be tried again", "executor", a.Executor, "error", r.Failure.Message)
	}
}

func (x *execution) complete(winners []scheduler.Attempt, nodes int) {
	x.over, x.winners, x.work = true, map[int][]*attempt{}, make([]plan.Work, nodes)
	for _, winner := range winners {
		a := x.attempts[winner.ID]
		x.winners[a.Stage] = append(x.winners[a.Stage], a)
		x.creditFeeds(a)
		for _, w := range a.Result.Work {
			sum := &x.work[w.Node]
			sum.Rows, sum.Rejected, sum.Late, sum.Took = sum.Rows+w.Rows, sum.Rejected+w.Rejected, sum.Late+w.Late, sum.Took+w.Took
		}
	}
}
