package scheduler

import (
	"cmp"
	"container/heap"
	"slices"
	"time"
)

// An executor is what the scheduler knows of a process.
type executor struct {
	Executor
	lost, retiring bool
	strikes        int       // recent failed fetches that it was a party to
	struckAt       time.Time // of the last of them
	shunned        bool      // for too many strikes
	receivers      int

	load     int           // attempts running or queued
	work     time.Duration // their expected time
	running  int
	queue    []*attempt // waiting for a slot, oldest first; may hold ended ones
	lastUsed AttemptID  // 0 until its first attempt
	rank     int        // index in cluster.byLoad, or -1

	launching []Attempt // begun, and not yet sent
}

// available reports whether e is there to be given work.
func (e *executor) available() bool { return e != nil && !e.lost && !e.Reserved && !e.retiring }

// usable is available, and also trusted to exchange shuffle output.
func (e *executor) usable() bool { return e.available() && !e.shunned }

func (e *executor) hasFreeSlot() bool { return e.load < e.Slots }

// wait is how long a task would wait behind the given number of e's attempts.
func (e *executor) wait(ahead int) time.Duration {
	if ahead < e.Slots {
		return 0
	}
	return e.work / time.Duration(e.load) * time.Duration(ahead/e.Slots)
}

// lighter orders executors by load for each slot, and then by how long ago they were given work.
func lighter(a, b *executor) bool {
	if c := compareRatios(a.load, a.Slots, b.load, b.Slots); c != 0 {
		return c < 0
	}
	return a.lastUsed < b.lastUsed || a.lastUsed == b.lastUsed && a.ID < b.ID
}

// compareRatios compares a/perA with b/perB exactly.
func compareRatios(a, perA, b, perB int) int { return cmp.Compare(a*perB, b*perA) }

// A cluster is the live executors.
type cluster struct {
	all     []*executor // in order of joining
	byID    map[ExecutorID]*executor
	driver  *executor
	usable  []*executor // in order of joining
	byLoad  loadHeap    // the usable ones
	byHost  map[string][]*executor
	slots   int // of the usable ones
	shunned int
	version int // grows with every change
}

func (c *cluster) join(spec Executor) {
	spec.Slots = max(spec.Slots, 1)
	e := c.byID[spec.ID]
	if e == nil {
		e = &executor{}
		c.all = append(c.all, e)
		c.byID[spec.ID] = e
	}
	if e.Executor != spec {
		e.Executor = spec
		c.reindex()
	}
}

func (c *cluster) remove(e *executor) {
	e.lost, e.rank = true, -1
	delete(c.byID, e.ID)
	c.all = slices.DeleteFunc(c.all, func(x *executor) bool { return x == e })
	c.reindex()
}

// reindex follows every change to who is usable. With nobody else left, the shunned are taken back.
func (c *cluster) reindex() {
	pardon := !slices.ContainsFunc(c.all, (*executor).usable)
	*c = cluster{all: c.all, byID: c.byID, usable: c.usable[:0], byLoad: c.byLoad[:0], version: c.version + 1}
	for _, e := range c.all {
		e.rank = -1
		e.shunned = e.shunned && !pardon
		if e.Driver {
			c.driver = e
		}
		if e.shunned {
			c.shunned++
		}
		if e.usable() {
			c.usable = append(c.usable, e)
			c.slots += e.Slots
			heap.Push(&c.byLoad, e)
		}
	}
}

// onHost returns the usable executors of one machine.
func (c *cluster) onHost(host string) []*executor {
	if c.byHost == nil {
		c.byHost = map[string][]*executor{}
		for _, e := range c.usable {
			c.byHost[e.Host] = append(c.byHost[e.Host], e)
		}
	}
	return c.byHost[host]
}

// charge adds n attempts of the given expected time to e's load; n may be negative.
func (c *cluster) charge(e *executor, n int, each time.Duration) {
	e.load += n
	e.work += time.Duration(n) * each
	c.rerank(e)
}

func (c *cluster) rerank(e *executor) {
	if e.rank >= 0 {
		heap.Fix(&c.byLoad, e.rank)
	}
}

// lightest returns the least loaded usable executor that suits, or nil.
func (c *cluster) lightest(suits func(*executor) bool) *executor {
	if len(c.byLoad) > 0 && suits(c.byLoad[0]) {
		return c.byLoad[0]
	}
	return lightestOf(c.usable, suits)
}

func lightestOf(executors []*executor, suits func(*executor) bool) *executor {
	var best *executor
	for _, e := range executors {
		if (best == nil || lighter(e, best)) && suits(e) {
			best = e
		}
	}
	return best
}

// Retire gives an executor no new work, and proposes moving its key groups away. The tasks of those
// groups run on it until the moves are settled.
func (s *Scheduler) Retire(id ExecutorID) {
	if e := s.cluster.byID[id]; e != nil && !e.retiring {
		e.retiring = true
		s.cluster.reindex()
	}
}

type loadHeap []*executor

func (h loadHeap) Len() int           { return len(h) }
func (h loadHeap) Less(i, j int) bool { return lighter(h[i], h[j]) }

func (h loadHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].rank, h[j].rank = i, j
}

func (h *loadHeap) Push(x any) {
	e := x.(*executor)
	e.rank = len(*h)
	*h = append(*h, e)
}

func (h *loadHeap) Pop() any { panic("scheduler: executors leave the heap only by reindex") }
