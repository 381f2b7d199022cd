package executor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/internal/block"
)

// longestPause is how long a task that has begun may wait for a slot before its head start is given up. The user's
// code in it may hold a lock or a connection that the other tasks are waiting for.
const longestPause = time.Second

// headStarts runs source tasks of the next batch in slots that the current one leaves idle. They stop
// whenever those are needed, until an attempt of their own batch adopts them and brings its slot.
type headStarts struct {
	mu      sync.Mutex
	idle    int // slots, less the attempts that run or wait for one
	tasks   map[uint64]*earlyTask
	queue   []*earlyTask  // those that need an idle slot, in the order in which they get one
	changed chan struct{} // closed when idle or queue changes; nil if nobody waits
}

type earlyTask struct {
	outcome
	id     uint64
	cancel context.CancelFunc
	done   chan struct{} // closed once the outcome is set
}

// headStart keeps the tasks and their output until the driver hangs up. It declines if state leaves no
// room for their blocks, or if one of them pauses too long.
func (e *Executor) headStart(ctx context.Context, h HeadStart, decline func(Declined) error) error {
	if e.memory.Used() > e.Budget()/4 {
		return decline(Declined{})
	}
	blocks := block.NewPool(e.Budget() / 8)
	defer blocks.Close()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, hangUp := context.WithCancel(ctx)
	defer context.AfterFunc(e.ctx, hangUp)()
	defer hangUp()

	wanted, giveUp := context.WithCancel(ctx)
	defer giveUp()
	for _, task := range h.Tasks {
		ctx, cancel := context.WithCancel(ctx)
		early := &earlyTask{id: task.Spec.Attempt, cancel: cancel, done: make(chan struct{})}
		early.task = e.newTask(ctx, h.Batch, task.Root, task.Spec, blocks)
		e.early.add(early)
		running.Go(func() { e.early.run(ctx, early, giveUp) })
	}
	<-wanted.Done()
	for _, task := range h.Tasks {
		if unadopted := e.early.take(task.Spec.Attempt); unadopted != nil {
			unadopted.cancel()
		}
	}
	if ctx.Err() == nil {
		_ = decline(Declined{}) // if the driver is gone, so is the need
	}
	<-ctx.Done()
	return nil
}

func (h *headStarts) run(ctx context.Context, early *earlyTask, giveUp func()) {
	defer close(early.done)
	defer h.dequeue(early)
	h.awaitSlot(ctx, early)
	if early.err = ctx.Err(); early.err != nil {
		return
	}
	var paused time.Duration
	early.task.GiveWay = func() time.Duration {
		if h.blocker(early) == nil {
			return 0
		}
		defer time.AfterFunc(longestPause, giveUp).Stop()
		start := time.Now()
		h.awaitSlot(ctx, early)
		pause := time.Since(start)
		paused += pause
		return pause
	}
	start := time.Now()
	early.err = early.task.Run()
	early.took = time.Since(start) - paused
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

func (h *headStarts) add(early *earlyTask) {
	h.change(func() { h.tasks[early.id], h.queue = early, append(h.queue, early) })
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
