package executor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/block"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/scheduler"
)

// launch starts the attempts in order, as slots come free.
func (e *Executor) launch(ctx context.Context, l Launch, send func(Report) error) error {
	blocks := e.shuffle.begin(l.Oldest, e.Budget()/8)
	contexts := make([]context.Context, len(l.Specs))
	for i, spec := range l.Specs {
		var cancel context.CancelFunc
		contexts[i], cancel = context.WithCancel(ctx)
		e.cancels.Store(spec.Attempt, cancel)
		defer e.cancels.Delete(spec.Attempt)
		defer context.AfterFunc(e.ctx, cancel)()
		defer cancel()
	}
	e.early.addIdle(-len(l.Specs))
	var running sync.WaitGroup
	defer running.Wait()
	for i, spec := range l.Specs {
		if e.slots.Acquire(contexts[i], 1) != nil {
			e.early.addIdle(1)
			continue // cancelled, so no report is due
		}
		running.Go(func() {
			_ = send(e.attempt(contexts[i], &l, spec, blocks)) // if the driver is gone, so is the need
		})
	}
	return nil
}

// attempt runs a task in a slot that the caller has taken. It frees the slot before it waits for the
// disk, so that the next task can use the processor meanwhile.
func (e *Executor) attempt(ctx context.Context, l *Launch, spec plan.Spec, blocks *block.Pool) Report {
	computed, adopted := e.early.adopt(ctx, spec.Adopts)
	if !adopted {
		t, start := e.newTask(ctx, l.Batch, l.Root, spec, blocks), time.Now()
		var delta *blob.Writer
		if t.Root.State != nil && l.Batch.Commits {
			delta = e.newBlob(ctx, t, 0, inlineShare(len(l.Batch.Layouts[l.Root].Partitions)))
			defer delta.Abort()
		}
		err := plan.Protect(func() error { return e.compute(t, l.Inputs, delta) }) // restoring calls the user's marshalers
		computed = outcome{t, time.Since(start), err}
	}
	e.slots.Release(1)
	e.early.addIdle(1)

	t, err, report := computed.task, computed.err, Report{Attempt: spec.Attempt, Took: computed.took}
	if err == nil && t.Session != nil {
		err = plan.Protect(func() (err error) {
			t.Layer, err = t.Session.Finish()
			return err
		})
	}
	if err != nil {
		report.Failure = failure(t.Blame(t.Root, err))
		return report
	}
	t.State = e.state.checkIn(t.Root.ID, t.Groups, spec.Attempt)
	e.shuffle.put(spec.Attempt, t.Shuffled)
	result := t.Result // a copy, so that the report does not keep the task's blocks alive
	report.Result = &result
	return report
}

// An outcome is a task that has run, but for saving its state.
type outcome struct {
	task *plan.Task
	took time.Duration
	err  error
}

func (e *Executor) newTask(ctx context.Context, batch *plan.Batch, root int, spec plan.Spec, blocks *block.Pool) *plan.Task {
	t := &plan.Task{
		Context: ctx, Host: e, Executor: string(e.ID), Graph: e.Graph, Batch: batch, Root: e.Graph.Nodes[root],
		Spec: spec, Checkpoint: e.Checkpoint, OnError: e.OnError, Blocks: blocks,
	}
	parts := 0
	t.NewBlob = func() *blob.Writer {
		parts++
		return e.newBlob(ctx, t, parts, batch.MaxInline)
	}
	return t
}

func (e *Executor) newBlob(ctx context.Context, t *plan.Task, n, maxInline int) *blob.Writer {
	return blob.NewWriter(ctx, e.Store, checkpoint.TaskFile(e.Epoch, t.Batch.ID, t.Attempt, n), maxInline)
}

// inlineShare is how large a layer may ride in the commit. The driver writes those one after another,
// so an operator's tasks share 4 MiB.
func inlineShare(tasks int) int { return min(max(4<<20/tasks, 16<<10), blob.MaxInline) }

func (e *Executor) compute(t *plan.Task, inputs []Location, delta *blob.Writer) (err error) {
	if t.Root.IsShuffle() {
		if t.Fetched, err = e.fetch(t, inputs); err != nil {
			return err
		}
		t.GroupRows = groupRows(t)
	}
	if t.Root.State != nil {
		if t.Groups, err = e.openState(t); err != nil {
			return err
		}
		t.Session = t.Root.State.Open(t.Batch.ID, delta, t.Rewrite)
	}
	return t.Run()
}

func groupRows(t *plan.Task) []int64 {
	groups := t.Batch.Layouts[t.Root.ID].Partitions[t.Partition]
	rows := make([]int64, len(groups))
	for _, blocks := range t.Fetched {
		for _, b := range blocks {
			i := 0
			for _, run := range b.Runs {
				for groups[i] != int(run.Group) {
					i++
				}
				rows[i] += int64(run.Rows)
			}
		}
	}
	return rows
}

func failure(err error) *Failure {
	f := &Failure{Cause: scheduler.Transient, Message: err.Error(), err: err}
	if lost, ok := errors.AsType[*lostInput](err); ok {
		f.Cause, f.Holder = scheduler.InputLost, lost.holder
	} else if errors.Is(err, fault.ErrUnreachable) {
		f.Cause = scheduler.Unreachable
	} else if fault.IsPermanent(err) {
		f.Cause = scheduler.Fatal
	}
	return f
}
