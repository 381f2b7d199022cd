package driver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/weirstream/weir/executor"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/scheduler"
)

// A shuffle is the driver's view of an operator that reads shuffled rows, and of its state if it has any.
type shuffle struct {
	node   *plan.Node
	groups int
	table  scheduler.Table
	layout plan.Layout // of table

	id     int      // of the state in the checkpoint
	stamps []uint64 // by key group: the attempt that last ran it in this run, or 0
	size   state.Size
	// holdings says where the last run left the state. It is replaced, never edited.
	holdings []holding
	copies   map[scheduler.ExecutorID]*copying // by the new owner
	// ahead says that executors hold changes that the checkpoint lacks, because commits are spaced out.
	ahead atomic.Bool
	// oldest is the first attempt of the operator's last finished run, for heartbeats.
	oldest       atomic.Uint64
	schemaLogged bool
}

func (d *Driver) openShuffles() error {
	d.shuffles = map[int]*shuffle{}
	d.checkpoint.View(func(m *checkpoint.Manifest) {
		for _, n := range d.graph.Nodes {
			if !n.IsShuffle() {
				continue
			}
			s := &shuffle{node: n, groups: cmp.Or(n.Groups, max(d.settings.KeyGroups, n.Partitions))}
			if n.State != nil {
				s.id = d.checkpoint.States[n.ID]
				s.groups, s.size.Keys = len(m.States[s.id].History.Base), m.States[s.id].Keys
				s.stamps = make([]uint64, s.groups)
			}
			d.shuffles[n.ID] = s
		}
	})
	executor.GetHistory.Handle(d.mux, d.history)
	executor.GetCommitted.Handle(d.mux, func(_ context.Context, node int) (state.History, error) {
		return d.committedHistory(d.shuffles[node]), nil
	})
	return nil
}

// errRewind says that state was lost which no commit holds, so that all batches since the last must run again.
var errRewind = errors.New("state was lost between commits")

func (d *Driver) history(_ context.Context, node int) (h state.History, err error) {
	s := d.shuffles[node]
	if s.ahead.Load() {
		d.ledger.mustRewind.Store(true)
		return h, fault.Permanent(errRewind)
	}
	return d.committedHistory(s), nil
}

func (d *Driver) committedHistory(s *shuffle) (h state.History) {
	d.checkpoint.View(func(m *checkpoint.Manifest) { h = m.States[s.id].History })
	return h
}

// lay brings the operator's partition table up to date for a batch.
func (d *Driver) lay(s *shuffle) {
	n := s.node
	partitions := min(d.chosen(dial{partitionsDial, n.Label}), s.groups)
	table := d.scheduler.Layout(n.ID, s.groups, partitions)
	if d.readyToMove(s, d.scheduler.Moves(n.ID)) {
		d.scheduler.Settle(n.ID)
		table = d.scheduler.Layout(n.ID, s.groups, partitions)
	}
	if s.table != nil && &table[0] == &s.table[0] {
		return
	}
	s.table, s.layout = table, plan.Layout{Groups: s.groups}
	for _, partition := range table {
		s.layout.Partitions = append(s.layout.Partitions, partition.Groups)
		if n.Nearby {
			s.layout.Owners = append(s.layout.Owners, string(partition.Owner))
		}
	}
}

// shuffleTasks describes the operator's stage in a batch. That has the operator's own layout, unless it is a
// rerun that must keep the one that it was planned with.
func (d *Driver) shuffleTasks(s *shuffle, x *execution) (tasks []scheduler.Task, specs []plan.Spec) {
	batch := x.batch
	var rewrite state.Rewrite
	if s.node.State != nil && batch.Commits {
		d.checkpoint.View(func(m *checkpoint.Manifest) { rewrite = m.States[s.id].History.Rewrite(s.size.Keys) })
	}
	layout := batch.Layouts[s.node.ID]
	own := s.isOwn(layout)
	tasks, specs = slices.Grow(tasks, len(layout.Partitions)), slices.Grow(specs, len(layout.Partitions))
	for i, groups := range layout.Partitions {
		task, spec := scheduler.Task{}, plan.Spec{Partition: i, Feeds: d.feedsOf(s.node, groups, x.plan)}
		if s.node.OnDriver {
			task.Affinity = scheduler.OnDriver
		} else if own && s.table[i].Owner != "" {
			task = scheduler.Task{Affinity: scheduler.OwnsState, Prefer: s.table[i].Owner}
		}
		if s.node.State != nil {
			spec.Stamps = make([]uint64, len(groups))
			for j, group := range groups {
				spec.Stamps[j] = s.stamps[group]
				if _, found := slices.BinarySearch(rewrite.Groups, group); found {
					spec.Rewrite = state.Rewrite{Groups: append(spec.Rewrite.Groups, group), Quota: rewrite.Quota}
				}
			}
		}
		tasks, specs = append(tasks, task), append(specs, spec)
	}
	return tasks, specs
}

func (s *shuffle) isOwn(layout plan.Layout) bool {
	return &layout.Partitions[0] == &s.layout.Partitions[0]
}

// absorb takes in the results of the operator's stage, and returns the change to its state, if any.
func (d *Driver) absorb(s *shuffle, done *execution) *checkpoint.Change {
	n, layout := s.node, done.batch.Layouts[s.node.ID]
	rows, size, change := make([]int64, layout.Groups), state.Size{}, &checkpoint.Change{}
	holdings := make([]holding, len(layout.Partitions))
	for i, won := range done.winners[n.ID] {
		holdings[i] = holding{layout.Partitions[i], uint64(won.ID), d.roster.peers[won.Executor]}
		if s.isOwn(layout) && won.Executor != s.table[i].Owner && !n.OnDriver && d.roster.peers[won.Executor] != nil {
			d.scheduler.Adopt(n.ID, i, won.Executor)
		}
		for j, group := range layout.Partitions[i] {
			rows[group] = won.Result.GroupRows[j]
			if n.State != nil {
				s.stamps[group] = uint64(won.ID)
			}
		}
		size.Add(won.Result.State)
		if won.Result.Layer != nil {
			change.Layers = append(change.Layers, won.Result.Layer)
		}
	}
	if s.isOwn(layout) {
		d.scheduler.Observe(n.ID, rows)
	}
	if n.State == nil {
		return nil
	}
	s.size, s.holdings, change.Keys = size, holdings, size.Keys
	s.dropCopies(func(_ scheduler.ExecutorID, c *copying) bool { return c.settled })
	s.oldest.Store(done.oldest)
	s.ahead.Store(!done.batch.Commits)
	if change.Layers == nil {
		return nil
	}
	if !s.schemaLogged {
		change.Schemas, s.schemaLogged = checkpoint.Schemas(n), true
	}
	return change
}
