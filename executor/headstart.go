package executor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/internal/block"
)

// longestPause is how long a task that has begun gives way at a time, before it runs to its end
// regardless. The user's code may hold a lock or a connection that the other tasks are waiting for.
const longestPause = time.Second

// headStarts runs source tasks of the next batch in slots that the current one leaves idle. They stop
// whenever those are needed, until an attempt of their own batch adopts them and brings its slot.
type headStarts struct {
	mu      sync.Mutex
	idle    int // slots
	tasks   map[uint64]*earlyTask
	queue   []*earlyTask  // those that need an idle slot, in the order in which they get one
	changed chan struct{} // closed when idle or queue changes; nil if nobody waits
}

type earlyTask struct {
	outcome
	cancel context.CancelFunc
	done   chan struct{} // closed once the outcome is set
}

// headStart keeps the tasks and their output until the driver hangs up. It declines unless state leaves
// room for their blocks.
func (e *Executor) headStart(ctx context.Context, h HeadStart, _ func(struct{}) error) error {
	if e.memory.Used() > e.Budget()/4 {
		return nil
	}
	blocks := block.NewPool(e.Budget() / 8)
	defer blocks.Close()
	var running sync.WaitGroup
	defer running.Wait()
	for _, task := range h.Tasks {
		ctx, cancel := context.WithCancel(ctx)
		early := &earlyTask{cancel: cancel, done: make(chan struct{})}
		early.task = e.newTask(ctx, h.Batch, task.Root, task.Spec, blocks)
		e.early.add(task.Spec.Attempt, early)
		defer e.early.take(task.Spec.Attempt)
		defer cancel()
		running.Go(func() { e.early.run(ctx, early) })
	}
	select {
	case <-ctx.Done():
	case <-e.ctx.Done():
	}
	return nil
}

func (h *headStarts) run(ctx context.Context, early *earlyTask) {
	defer close(early.done)
	defer h.dequeue(early)
	h.awaitSlot(ctx, early)
	if early.err = ctx.Err(); early.err != nil {
		return
	}
	var paused time.Duration
	early.task.GiveWay = func() time.Duration {
		pause := h.giveWay(ctx, early)
		paused += pause
		return pause
	}
	start := time.Now()
	early.err = early.task.Run()
	early.took = time.Since(start) - paused
}

// giveWay waits while the task has no slot, and returns for how long.
func (h *headStarts) giveWay(ctx context.Context, early *earlyTask) time.Duration {
	if h.blocker(early) == nil {
		return 0
	}
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, longestPause)
	defer cancel()
	if h.awaitSlot(ctx, early); ctx.Err() != nil {
		h.dequeue(early)
	}
	return time.Since(start)
}

func (h *headStarts) awaitSlot(ctx context.Context, early *earlyTask) {
	for changed := h.blocker(early); changed != nil; changed = h.blocker(early) {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// blocker returns nil if the task may run, and else what to wait for before asking again.
func (h *headStarts) blocker(early *earlyTask) <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if slices.Index(h.queue, early) < max(h.idle, 0) {
		return nil
	}
	if h.changed == nil {
		h.changed = make(chan struct{})
	}
	return h.changed
}

// adopt finishes a task in the caller's slot. It reports false if the task is not here.
func (h *headStarts) adopt(ctx context.Context, id uint64) (outcome, bool) {
	early := h.take(id)
	if early == nil {
		return outcome{}, false
	}
	defer context.AfterFunc(ctx, early.cancel)()
	h.dequeue(early)
	<-early.done
	return early.outcome, true
}

func (h *headStarts) take(id uint64) *earlyTask {
	h.mu.Lock()
	defer h.mu.Unlock()
	early := h.tasks[id]
	delete(h.tasks, id)
	return early
}

func (h *headStarts) add(id uint64, early *earlyTask) {
	h.change(func() { h.tasks[id], h.queue = early, append(h.queue, early) })
}

func (h *headStarts) dequeue(early *earlyTask) {
	h.change(func() { h.queue = slices.DeleteFunc(h.queue, func(t *earlyTask) bool { return t == early }) })
}

func (h *headStarts) addIdle(slots int) { h.change(func() { h.idle += slots }) }

func (h *headStarts) change(edit func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	edit()
	if h.changed != nil {
		close(h.changed)
		h.changed = nil
	}
}
