package driver

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/report"
	"github.com/weirstream/weir/scheduler"
)

// reports is what the driver remembers for those who watch it.
type reports struct {
	*report.Recorder
	report.Sampler
	operators []*operator
	indexOf   []int // of each node's operator
	last      atomic.Pointer[api.Status]
	executors map[scheduler.ExecutorID]*executorRecord
	sampled   map[int]time.Time // when each output last gave a sample, by node

	// These are reused from batch to batch.
	work    []report.Work
	intakes []report.Intake
}

// An executorRecord outlives its peer, so that the console can say why that was lost.
type executorRecord struct {
	api.Executor
	peer *peer
}

func (d *Driver) openReports() error {
	r := &d.reports
	r.operators, r.indexOf = operatorsOf(d.graph)
	r.Recorder = report.NewRecorder(time.Now(), len(r.operators), len(d.sources))
	r.work, r.intakes = make([]report.Work, len(r.operators)), make([]report.Intake, len(d.sources))
	r.executors, r.sampled = map[scheduler.ExecutorID]*executorRecord{}, map[int]time.Time{}
	for _, n := range d.graph.Nodes {
		if d.ui != nil && len(n.Consumers) == 0 && !n.IsRoot() {
			r.sampled[n.ID] = time.Time{}
		}
	}
	return nil
}

// samplesDue returns the outputs whose tasks should report a few rows: each one once a second.
func (r *reports) samplesDue() (nodes []int) {
	for node, at := range r.sampled {
		if time.Since(at) >= time.Second {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// statusEvery is how old the status may be that stands in while the batch loop is held up.
const statusEvery = 5 * time.Second

// record takes note of a batch whose tasks began to run at started.
func (d *Driver) record(done *execution, started time.Time) {
	r, lead := &d.reports, d.pace.lead
	d.pace.lead = leadUp{} // the next batch may be one that plans no input
	b := api.Batch{
		ID: done.plan.Batch, Time: time.Unix(0, done.plan.Time), Started: started.Add(-lead.planning),
		Timings: api.Timings{Interval: d.interval(), Delay: lead.delay, Planning: lead.planning},
		Backlog: d.pace.backlog, Committed: done.batch.Commits,
	}
	d.recordIntakes(done, &b)
	d.recordWork(done, &b)
	d.recordSamples(done, &b)
	lastEnded := d.recordTasks(done, &b)
	b.Took = time.Since(b.Started)
	b.Committing = b.Took - max(lastEnded, b.Planning)
	b.Latency = r.Add(b, r.work, r.intakes, d.outputsOf(done))
	d.announceBatch(b)
	if b.Started.Sub(r.last.Load().At) > statusEvery {
		d.takeStatus()
	}
}

// outputsOf returns the outboxes that a batch has rows for, but for that of the dead letters.
func (d *Driver) outputsOf(done *execution) (ids []int) {
	for _, winners := range done.winners {
		for _, won := range winners {
			for _, part := range won.Result.Parts {
				if id := d.outboxes[part.Node].id; part.Node != plan.DeadLetters && !slices.Contains(ids, id) {
					ids = append(ids, id)
				}
			}
		}
	}
	return ids
}

func (d *Driver) recordIntakes(done *execution, b *api.Batch) {
	for i, s := range d.sources {
		work, bytes := done.work[s.node.ID], inputBytes(done.plan.Inputs[s.id])
		in := report.Intake{Rows: work.Rows, Taken: work.Rows + work.Rejected, Lag: s.lag, InBytes: s.lagInBytes}
		if in.InBytes {
			in.Taken = bytes
		}
		d.reports.intakes[i], b.Rows, b.Bytes = in, b.Rows+work.Rows, b.Bytes+bytes
	}
}

func (d *Driver) recordWork(done *execution, b *api.Batch) {
	r := &d.reports
	for i, o := range r.operators {
		r.work[i] = report.Work{Rows: done.work[o.last.ID].Rows}
		for _, root := range o.head.Roots {
			for _, won := range done.winners[root.ID] {
				r.work[i].AddTask(won.inputRows(root))
			}
		}
	}
	for node, w := range done.work {
		sum := &r.work[r.indexOf[node]]
		sum.Late, sum.DeadLetters, sum.Busy = sum.Late+w.Late, sum.DeadLetters+w.Rejected, sum.Busy+w.Took
		b.Late, b.DeadLetters = b.Late+w.Late, b.DeadLetters+w.Rejected
	}
}

// inputRows is what a winning attempt read from its source or shuffle.
func (a *attempt) inputRows(root *plan.Node) (rows int64) {
	for _, n := range a.Result.GroupRows {
		rows += n
	}
	if work := a.Result.Work; !root.IsShuffle() && len(work) > 0 && work[0].Node == root.ID {
		return work[0].Rows
	}
	return rows
}

func (d *Driver) recordSamples(done *execution, b *api.Batch) {
	for _, stage := range done.stages {
		for _, won := range done.winners[stage.ID] {
			d.reports.addLetters(won.Result.Letters)
			for _, sample := range won.Result.Samples {
				d.reports.sampled[sample.Node] = b.Started
				d.reports.AddRow(api.Row{Output: d.graph.Nodes[sample.Node].Label, Batch: b.ID, Text: sample.Text})
			}
		}
	}
}

func (r *reports) addLetters(letters []plan.Letter) {
	for _, l := range letters[:min(len(letters), plan.SampledLetters)] {
		r.AddLetter(api.Letter{At: time.Now(), Origin: l.Origin, Position: l.Position, Error: plan.Excerpt(l.Error), Raw: plan.Excerpt(l.Raw)})
	}
}

// maxTasksListed bounds the memory of a batch's record.
const maxTasksListed = 500

// recordTasks lists the batch's attempts, and returns how far into the batch the last one ended.
func (d *Driver) recordTasks(done *execution, b *api.Batch) (lastEnded time.Duration) {
	attempts := make([]*attempt, 0, min(len(done.attempts), maxTasksListed))
	for _, a := range done.attempts {
		lastEnded = max(lastEnded, a.ended.Sub(b.Started))
		if uint64(a.ID) < done.oldest+maxTasksListed {
			attempts = append(attempts, a)
		}
		d.countAttempt(a)
	}
	slices.SortFunc(attempts, func(a, b *attempt) int { return int(a.ID - b.ID) })
	tasks := make([]api.Task, 0, len(attempts))
	b.Stages = make([]api.Stage, len(done.stages))
	for i, stage := range done.stages {
		first := len(tasks)
		for _, a := range attempts {
			if a.Stage == stage.ID {
				tasks = append(tasks, a.describe(done.winners[stage.ID][a.Task] == a, b.Started, lastEnded))
			}
		}
		b.Stages[i] = api.Stage{Operator: d.graph.Nodes[stage.ID].Label, Partitions: len(stage.Tasks), Tasks: tasks[first:]}
	}
	return lastEnded
}

// describe takes an attempt that never reported to have run until the others had ended.
func (a *attempt) describe(won bool, start time.Time, lastEnded time.Duration) api.Task {
	task := api.Task{
		Partition: a.Task, Executor: string(a.Executor), Locality: a.Locality.String(), Outcome: "dropped",
		Launched: a.launched.Sub(start), Ended: a.ended.Sub(start), Took: a.Took,
	}
	switch {
	case won:
		task.Outcome = "won"
	case a.Failure != nil:
		task.Outcome = "failed"
	case a.ended.IsZero():
		task.Ended = lastEnded
	}
	return task
}

func (d *Driver) countAttempt(a *attempt) {
	e := d.recordOf(a.Executor)
	e.Tasks, e.Busy = e.Tasks+1, e.Busy+a.Took
	if a.Failure != nil {
		e.Failures, e.Error, e.ErrorAt = e.Failures+1, plan.Excerpt(a.Failure.Message), a.ended
	}
}

func (d *Driver) recordOf(id scheduler.ExecutorID) *executorRecord {
	e := d.reports.executors[id]
	if e == nil {
		e = &executorRecord{Executor: api.Executor{ID: string(id)}, peer: d.roster.peers[id]}
		d.reports.executors[id] = e
	}
	return e
}

// noteTrouble records the outcome of a try. Success leaves the last error on show.
func noteTrouble(t *api.Trouble, err error) {
	if t.Failing = err != nil; t.Failing {
		t.Error, t.ErrorAt = plan.Excerpt(err.Error()), time.Now()
	}
}
