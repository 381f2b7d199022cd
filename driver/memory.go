package driver

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// memoryBudget returns the memory that one process may use.
func memoryBudget(settings Settings) int64 {
	if settings.Memory > 0 {
		return int64(settings.Memory)
	}
	total, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil {
		total = 4 << 30
	}
	return int64(total / 2)
}

// tuneCollector sets, after each collection, how far the heap may grow before the next, and how much memory
// Go may hold. GOGC, if set, is left in charge, and a memory limit that is already set stays.
func tuneCollector(budget int64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	limited := debug.SetMemoryLimit(-1) != math.MaxInt64
	var adjust func(struct{})
	adjust = func(struct{}) {
		live, overhead := heapInUse()
		live = max(live, 4<<20) // Go's least heap is 4 MiB for each 100%
		growth := heapGrowth(live, budget)
		debug.SetGCPercent(int(100 * growth / live))
		if !limited { // this is above the heap's goal, so it only makes Go give free pages back promptly
			debug.SetMemoryLimit(max(live+growth, budget)/16*17 + overhead)
		}
		runtime.AddCleanup(new(*byte), adjust, struct{}{}) // runs after the next collection
	}
	adjust(struct{}{})
}

// heapInUse returns the live heap, and the memory that Go holds besides objects and free pages.
func heapInUse() (live, overhead int64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	bytes := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return bytes(0), bytes(1) - bytes(2) - bytes(3) - bytes(4)
}

// heapGrowth is half of the live heap, as far as the budget has room. It has a fixed floor because input
// passes through fresh buffers, so that a job with little state would collect hundreds of times a second,
// and a floor in proportion so that a job whose own data passes the budget does not collect without end.
func heapGrowth(live, budget int64) int64 {
	return max(min(live/2, budget-live), min(64<<20, budget/8), live/8)
}
