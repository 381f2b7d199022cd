package driver

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/report"
)

// takeStatus describes the job. It runs on the batch loop, perhaps during a batch.
func (d *Driver) takeStatus() api.Status {
	s := api.Status{
		Job: d.name, Started: d.started, At: time.Now(), Phase: d.phase(), Slots: d.roster.slots,
		Interval: d.interval(), Auto: d.settings.Interval == Auto, Lockstep: d.graph.Lockstep, Sustainable: d.pace.auto.Next(),
		Checkpoint: api.Checkpoint{Location: d.checkpoint.location, Age: d.now().Sub(d.ledger.lastCommit)},
		Operators:  describeEach(d.reports.operators, d.describeOperator), Sources: describeEach(d.sources, (*source).describe),
		Tables: describeEach(d.tables, d.describeTable), Outputs: d.describeOutputs(), Executors: d.describeExecutors(),
		Counters: map[string]int64{},
	}
	if d.running != nil {
		s.Running = d.now().Sub(d.running.started)
	}
	d.checkpoint.View(func(m *checkpoint.Manifest) {
		s.Checkpoint.Batch = m.Batch
		maps.Copy(s.Counters, m.Counters)
	})
	d.reports.Measure(&s)
	s.Totals.DeadLetters = d.totals.rejected.Load()
	for i, source := range d.sources {
		d.explainSource(source, &s.Sources[i], s.Recent.Load)
	}
	s.Verdict = report.Judge(s)
	d.reports.last.Store(&s)
	return s
}

func describeEach[T, U any](items []T, describe func(T) U) []U {
	described := make([]U, len(items))
	for i, item := range items {
		described[i] = describe(item)
	}
	return described
}

func (d *Driver) phase() api.Phase {
	switch {
	case d.stopping.Err() != nil:
		return api.Stopping
	case d.settings.Drain:
		return api.Draining
	}
	return api.Running
}

// maxPartitionsListed bounds the status, and the series of the metrics, of a folder with very many files.
const maxPartitionsListed = 1000

func (s *source) describe() api.Source {
	source := api.Source{
		Name: s.node.Label, Subject: s.node.Source.(describedSource).Info().Name, Rows: s.rows, Ended: s.ended, Trouble: s.trouble,
		Lag: s.lag, LagUnit: "rows", Partitions: map[string]int64{}, Backlog: s.backlog,
	}
	if s.lagInBytes {
		source.LagUnit = "bytes"
	}
	worst := slices.SortedFunc(maps.Keys(s.lags), func(a, b string) int { return cmp.Or(cmp.Compare(s.lags[b], s.lags[a]), cmp.Compare(a, b)) })
	for _, partition := range worst[:min(len(worst), maxPartitionsListed)] {
		source.Partitions[partition] = s.lags[partition]
	}
	if s.receiver != nil && s.receiver.host != nil {
		source.Executor = string(s.receiver.host.ID)
	}
	if mark := time.Unix(0, s.closed); s.closed != plan.BeginningOfTime && s.closed != plan.EndOfTime {
		source.Watermark = mark.UTC()
	}
	return source
}

// saturated is the load at which a lag is the job's doing, even if the source has a cap.
const saturated = 0.95

// explainSource adds what can be told only from the measured rates.
func (d *Driver) explainSource(s *source, source *api.Source, load float64) {
	switch caps := d.settings.Operators[source.Name]; {
	case caps.MaxRate+caps.MaxPartitionRate == 0:
	case load >= saturated:
		source.Backlog = source.Lag > 0
	case caps.MaxRate > 0:
		source.Cap = "operators." + source.Name + ".max_rate"
	default:
		source.Cap = "operators." + source.Name + ".max_partition_rate"
	}
	if s.problem == "" && source.Rate > 0 {
		source.Failing = false // a receiver that has been restarted
	}
	if s.receiver != nil && s.decodesNothing() {
		source.Failing, source.Error = true, s.undecodable()
	}
}

func (d *Driver) describeTable(t *table) api.Table {
	t.mu.Lock()
	defer t.mu.Unlock()
	return api.Table{Name: t.Name, Age: d.now().Sub(t.loadedAt), Trouble: t.trouble}
}

func (d *Driver) describeOutputs() []api.Output {
	outputs := []api.Output{}
	for _, node := range slices.Sorted(maps.Keys(d.outboxes)) {
		output := d.describeOutput(d.outboxes[node])
		if node != plan.DeadLetters {
			output.Name = d.graph.Nodes[node].Label
		} else if output.Name = "dead letters"; output.Error == "" {
			continue
		}
		outputs = append(outputs, output)
	}
	return outputs
}

func (d *Driver) describeOutput(o output) api.Output {
	s := o.Status()
	described := api.Output{Subject: o.Info.Name, Rows: s.Published, BacklogRows: s.Rows, BacklogBytes: s.Bytes, Full: s.Full()}
	if s.Err != nil {
		described.Trouble = api.Trouble{Failing: s.Failing(), Error: plan.Excerpt(s.Err.Error()), ErrorAt: s.ErrAt}
	}
	if filling := o.Info.RollAge == 0 && s.Bytes < o.Info.RollBytes; s.Parts > 0 && !filling {
		age := min(d.now().Sub(s.Oldest), time.Since(d.started))
		described.Overdue = max(age-o.Info.RollAge-d.settings.Commit.Every, 0)
	}
	return described
}

// goneFor is how long an executor that has gone stays listed.
const goneFor = 15 * time.Minute

func (d *Driver) describeExecutors() (executors []api.Executor) {
	for id, p := range d.roster.peers {
		d.recordOf(id).peer = p
	}
	for id, e := range d.reports.executors {
		e.update()
		if e.State == "gone" && time.Since(e.ErrorAt) > goneFor {
			delete(d.reports.executors, id)
		} else {
			executors = append(executors, e.Executor)
		}
	}
	slices.SortFunc(executors, func(a, b api.Executor) int { return cmp.Or(len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID)) })
	return executors
}

func (e *executorRecord) update() {
	p := e.peer
	if p != nil {
		e.Host, e.Slots = p.Host, p.Slots
	}
	switch {
	case e.State == "gone":
	case p == nil:
		e.State, e.ErrorAt = "gone", time.Now()
	case p.ctx.Err() != nil:
		e.State, e.ErrorAt = "gone", time.Now()
		if !errors.Is(context.Cause(p.ctx), errRelieved) {
			e.Error = context.Cause(p.ctx).Error()
		}
	case p.Reserved:
		e.State = "reserved"
	case p.retired:
		e.State = "leaving"
	default:
		e.State = "working"
	}
}
