package driver

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/plan"
)

// A ledger is what has run, and what of that has not been committed.
type ledger struct {
	batch uint64 // the last that ran
	time  int64
	final bool

	open       []*checkpoint.Plan // those that ran since the last commit
	commit     checkpoint.Commit  // their results
	mustRewind atomic.Bool
	compacting atomic.Bool

	lastCommit, lastSync time.Time
	fresh                bool // no input has been planned in this run
}

func (d *Driver) openLedger() {
	l := &d.ledger
	d.checkpoint.View(func(m *checkpoint.Manifest) {
		l.batch, l.time, l.final = m.Batch, m.Time, m.Final
		if m.Batch == 0 {
			l.time = d.batchTime(d.now())
		}
	})
	l.lastCommit, l.fresh = d.now(), true
}

// newPlan returns the plan of the next batch, with no input yet.
func (d *Driver) newPlan(at int64) *checkpoint.Plan {
	l := &d.ledger
	p := &checkpoint.Plan{Batch: l.batch + 1, Time: at, Previous: l.time, Clock: d.now().UnixNano(), Final: l.final}
	d.completePlan(p)
	return p
}

// completePlan adds the sources and tables that a plan lacks: all for a new one, and for one from an
// earlier run, those that the job has gained.
func (d *Driver) completePlan(p *checkpoint.Plan) {
	if p.Inputs == nil {
		p.Inputs = map[int]*checkpoint.Input{}
	}
	for _, s := range d.sources {
		if p.Inputs[s.id] != nil {
			continue
		}
		input := &checkpoint.Input{Marks: plan.Marks{Late: s.closed, Close: s.closed}}
		p.Inputs[s.id] = input
		if s.watermark != nil {
			input.Marks.Close = max(s.closed, s.watermark.Value())
		}
	}
	if p.Tables == nil {
		p.Tables = map[string]blob.Ref{}
	}
	for _, t := range d.tables {
		if _, fixed := p.Tables[t.Name]; !fixed {
			p.Tables[t.Name] = d.currentVersion(t)
		}
	}
}

// maxOpenBatches bounds what is kept in memory between commits, and what a failure must redo.
const maxOpenBatches = 10_000

func (d *Driver) commitIsDue() bool {
	policy, l := d.settings.Commit, &d.ledger
	return d.movesNeedCommit() || !policy.AtEnd && d.now().Sub(l.lastCommit).Abs() >= policy.Every || len(l.open)+1 >= maxOpenBatches
}

// run takes a new batch through the protocol: log the plan if anything can see the batch before it
// commits, execute it, and commit it.
func (d *Driver) run(p *checkpoint.Plan, commits bool) (*execution, error) {
	batch := d.describe(p, commits)
	if d.graph.HasEffects() {
		p.Graph, p.Layouts = d.checkpoint.fingerprint, batch.Layouts
		if err := d.checkpoint.Append(checkpoint.Record{Plan: p}); err != nil {
			return nil, err
		}
		if err := d.sync(); err != nil {
			return nil, err
		}
	}
	return d.runLogged(p, batch)
}

// logStartPositions commits, before a run's first input, the positions that sources took without
// reading anything. So "the latest offset" means the same after a crash in that batch.
func (d *Driver) logStartPositions(p *checkpoint.Plan) error {
	l := &d.ledger
	if !l.fresh {
		return nil
	}
	l.fresh = false
	start := checkpoint.Commit{Sources: map[int]*checkpoint.Progress{}}
	d.checkpoint.View(func(m *checkpoint.Manifest) { start.Batch, start.Time, start.Final = m.Batch, m.Time, m.Final })
	for id, input := range p.Inputs {
		if len(input.Tasks) == 0 && len(input.Moved) > 0 {
			start.Sources[id] = &checkpoint.Progress{Positions: input.Moved}
		}
	}
	if len(start.Sources) == 0 {
		return nil
	}
	if err := d.checkpoint.Append(checkpoint.Record{Commit: &start}); err != nil {
		return err
	}
	return d.sync()
}

// rerunOpen runs the batches that an earlier run planned and did not commit, with the same input.
func (d *Driver) rerunOpen() error {
	var open []checkpoint.Plan
	d.checkpoint.View(func(m *checkpoint.Manifest) {
		for _, p := range m.Open {
			open = append(open, p.Clone())
		}
	})
	for i := range open {
		p := &open[i]
		d.completePlan(p)
		if _, err := d.runLogged(p, d.describe(p, i == len(open)-1)); err != nil {
			return err
		}
	}
	return nil
}

func (d *Driver) runLogged(p *checkpoint.Plan, batch *plan.Batch) (*execution, error) {
	started := time.Now()
	done, err := d.executeOrRewind(p, batch)
	if err == nil {
		err = d.tally(done)
	}
	if err != nil {
		return nil, err
	}
	d.ledger.open = append(d.ledger.open, p)
	d.enter(done)
	if batch.Commits {
		if err := d.commit(); err != nil {
			return nil, err
		}
	}
	for _, hook := range d.hooks.afterBatch {
		hook(done, started)
	}
	return done, nil
}

// enter adds a finished batch to the next commit.
func (d *Driver) enter(done *execution) {
	l, p, c := &d.ledger, done.plan, &d.ledger.commit
	l.batch, l.time, l.final = p.Batch, p.Time, p.Final
	c.Batch, c.Time, c.Final = p.Batch, p.Time, p.Final
	for _, s := range d.sources {
		if progress := s.advance(done, d.settings.Drain); len(progress.Positions) > 0 || progress.EventTime != nil {
			if entry(&c.Sources)[s.id] == nil {
				c.Sources[s.id] = &checkpoint.Progress{}
			}
			c.Sources[s.id].Merge(progress)
		}
	}
	d.enterResults(done)
}

func (d *Driver) enterResults(done *execution) {
	c := &d.ledger.commit
	for _, stage := range done.stages {
		if s := d.shuffles[stage.ID]; s != nil {
			if change := d.absorb(s, done); change != nil {
				entry(&c.States)[s.id] = change
			}
		}
		for _, won := range done.winners[stage.ID] {
			for _, part := range won.Result.Parts {
				id := d.outboxes[part.Node].id
				entry(&c.Parts)[id] = append(c.Parts[id], checkpoint.Part{Batch: done.plan.Batch, Time: done.plan.Time, Rows: part.Rows, Blob: part.Blob})
			}
			for name, n := range won.Result.Counters {
				entry(&c.Counters)[name] += n
			}
		}
	}
}

// entry returns the map, making it first if need be.
func entry[K comparable, V any](m *map[K]V) map[K]V {
	if *m == nil {
		*m = map[K]V{}
	}
	return *m
}

// idleSync is how long commits that change nothing but the time may go unsynced.
const idleSync = time.Second

// commit makes the open batches durable in one record, and then lets their output be published.
func (d *Driver) commit() error {
	l := &d.ledger
	c := l.commit
	matters := c.States != nil || c.Parts != nil || c.Counters != nil || c.Final || d.graph.HasEffects() ||
		slices.ContainsFunc(l.open, func(p *checkpoint.Plan) bool { return !isEmpty(p) })
	l.commit, l.open, l.lastCommit = checkpoint.Commit{}, nil, d.now()
	if err := d.checkpoint.Append(checkpoint.Record{Commit: &c}); err != nil {
		return err
	}
	if !matters && time.Since(l.lastSync) < idleSync {
		return nil
	}
	if err := d.sync(); err != nil {
		return err
	}
	d.releaseOutput()
	for _, s := range d.sources {
		if progress := c.Sources[s.id]; progress != nil && len(progress.Positions) > 0 {
			d.confirm(s, progress.Positions)
		}
	}
	d.dropOldTables()
	return d.compactIfLong()
}

// compactIfLong shortens the log beside the next batches. A rigged job waits, so that its steps repeat exactly.
func (d *Driver) compactIfLong() error {
	if !d.checkpoint.Long() || !d.ledger.compacting.CompareAndSwap(false, true) {
		return nil
	}
	compact := func() error {
		defer d.ledger.compacting.Store(false)
		return d.checkpointError(d.checkpoint.Compact(d.lasting()))
	}
	if d.rig != nil {
		return compact()
	}
	d.background.Go(func() {
		if err := compact(); err != nil {
			d.fail(err)
		}
	})
	return nil
}

func (d *Driver) sync() error {
	d.ledger.lastSync = time.Now()
	return d.checkpointError(d.checkpoint.Sync(d.lasting()))
}

func (d *Driver) checkpointError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("writing the checkpoint %s: %w; what was committed is safe, so start the job again once that is mended", d.checkpoint.location, err)
}
