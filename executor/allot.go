package executor

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// allotted is what the executor may use of its machine.
type allotted struct {
	// slots is vast, and held by the executor itself but for the slots that tasks may take.
	slots     *semaphore.Weighted
	allotting sync.Mutex
	free      int // of slots, when no task runs
	sharers   atomic.Int64
}

func (a *allotted) holdAllSlots() {
	a.slots = semaphore.NewWeighted(math.MaxInt32)
	a.slots.TryAcquire(math.MaxInt32)
}

// allot does not wait for running tasks: slots that it takes away go as those end.
func (e *Executor) allot(_ context.Context, to Allotment) (struct{}, error) {
	e.allotting.Lock()
	defer e.allotting.Unlock()
	if gain := int64(to.Slots - e.free); gain >= 0 {
		e.slots.Release(gain)
	} else if !e.slots.TryAcquire(-gain) {
		go func() { _ = e.slots.Acquire(e.ctx, -gain) }() // it fails only when the executor closes
	}
	e.early.addIdle(to.Slots - e.free)
	e.free = to.Slots
	e.sharers.Store(int64(to.Sharers))
	e.memory.SetLimit(e.Budget() / 2)
	return struct{}{}, nil
}

// Budget returns the memory that the executor may use now.
func (e *Executor) Budget() int64 { return e.Memory / e.sharers.Load() }
