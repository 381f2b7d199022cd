package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/block"
	"github.com/weirstream/weir/internal/inbox"
	"github.com/weirstream/weir/internal/state"
)

// A Host is the executor, as a running task sees it.
type Host interface {
	// Received reads blocks of a receiver's log.
	Received(ctx context.Context, source *Node, r Received) iter.Seq2[inbox.Block, error]
	// Table returns a version of a lookup table.
	Table(ctx context.Context, table *Table, version blob.Ref) (any, error)
}

// A Task is a running attempt. One goroutine runs all of its operators.
type Task struct {
	// Context is cancelled when the result is no longer wanted. [Running] finds the task in it.
	Context  context.Context
	Host     Host
	Executor string // the name of Host
	Graph    *Graph
	Batch    *Batch
	Root     *Node
	Spec
	Checkpoint string // its id
	OnError    Policy // of the job
	// NewBlob starts a blob named after this attempt.
	NewBlob func() *blob.Writer

	// GiveWay, if set, waits while other tasks need the slot, and returns for how long.
	GiveWay func() time.Duration

	Blocks *block.Pool // of the batch

	Split   Split           // the one being read
	Fetched [][]block.Block // by input of the root, in the order of the tasks that wrote them
	Groups  []*state.Group  // of the root, if it has state
	Session *state.Session

	Shuffled map[Edge][][]block.Block // by partition of the reader
	Result

	inlets   map[Edge]any
	flushes  []flush
	cleanups []func()
	letters  *Staging
	counting sync.Mutex
	*meter
}

// A meter is the tally of a task and its feeds, and says which node is running.
type meter struct {
	work    []Work // by node
	current *Node
	entered time.Time
	yielded time.Time // when other goroutines last had a turn
}

type flush struct {
	node *Node
	run  func() error
}

type taskKey struct{}

// Running returns the task that ctx belongs to, or nil.
func Running(ctx context.Context) *Task {
	t, _ := ctx.Value(taskKey{}).(*Task)
	return t
}

// Home names the executor in the driver's own process.
const Home = "driver"

// OnDriver reports whether t is a task, and runs in the driver's process.
func (t *Task) OnDriver() bool { return t != nil && t.Executor == Home }

// Run runs a stage to its end. An error or panic is returned as an [*Error] that names the operator.
func (t *Task) Run() error {
	t.inlets, t.Shuffled = map[Edge]any{}, map[Edge][][]block.Block{}
	t.meter = &meter{work: make([]Work, len(t.Graph.Nodes)), current: t.Root, entered: time.Now()}
	if err := t.run(); err != nil {
		return err
	}
	for id, work := range t.work {
		if work != (Work{}) {
			work.Node = id
			t.Work = append(t.Work, work)
		}
	}
	return nil
}

func (t *Task) run() (err error) {
	root := t.Root
	t.Context = context.WithValue(t.Context, taskKey{}, t)
	defer func() {
		if r := recover(); r != nil {
			err = Panicked(r)
		}
		err = t.Blame(t.current, err)
		for _, cleanup := range slices.Backward(t.cleanups) {
			cleanup()
		}
	}()
	if err := root.Run(t); err != nil {
		return err
	}
	// Inputs have lower IDs, so each node is flushed after all that feed it.
	slices.SortStableFunc(t.flushes, func(a, b flush) int { return cmp.Compare(a.node.ID, b.node.ID) })
	for _, f := range t.flushes {
		t.Enter(f.node)
		if err := f.run(); err != nil {
			return err
		}
	}
	t.Enter(root)
	return t.letters.Cut()
}

// Inlet opens an input of a node, once for the task however many paths lead there.
func (t *Task) Inlet(e Edge) any {
	if t.inlets[e] == nil {
		n := t.Graph.Nodes[e.Node]
		outer := t.Enter(n)
		t.inlets[e] = n.Inputs[e.Input].Open(t)
		t.Enter(outer)
	}
	return t.inlets[e]
}

// AtEnd has run called once all of n's input has been pushed. Call it while opening.
func (t *Task) AtEnd(n *Node, run func() error) { t.flushes = append(t.flushes, flush{n, run}) }

// Defer has cleanup called when the task is over, however it ends.
func (t *Task) Defer(cleanup func()) { t.cleanups = append(t.cleanups, cleanup) }

// Enter charges time and panics to n from now on, and returns the node that they were charged to.
func (t *Task) Enter(n *Node) (outer *Node) {
	took := time.Since(t.entered)
	t.work[t.current.ID].Took += took
	outer, t.current, t.entered = t.current, n, t.entered.Add(took)
	return outer
}

// turn is how long a task keeps its processor. Go would leave it 10 ms, for which the collector's marking
// would wait, while every write of a pointer costs several times as much.
const turn = time.Millisecond

// Yield lets other goroutines run now and then. It also lets a task that was started early wait for a
// slot, and charges that wait to no node.
func (t *Task) Yield() {
	if t.entered.Sub(t.yielded) > turn {
		t.yielded = t.entered
		runtime.Gosched()
	}
	if t.GiveWay != nil {
		t.entered = t.entered.Add(t.GiveWay())
	}
}

// WorkOf returns the tally of a node.
func (t *Task) WorkOf(n *Node) *Work { return &t.work[n.ID] }

// Count adds to a counter. Unlike the rest of a task, it is safe for concurrent use.
func (t *Task) Count(counter string, n int64) {
	t.counting.Lock()
	defer t.counting.Unlock()
	if t.Counters == nil {
		t.Counters = map[string]int64{}
	}
	t.Counters[counter] += n
}

// Position says where the task is, for a dead letter.
func (t *Task) Position() string {
	if t.Split.Partition != "" {
		return fmt.Sprintf("%s in batch %d", t.Split.Partition, t.Batch.ID)
	}
	return fmt.Sprintf("partition %d of batch %d", t.Partition, t.Batch.ID)
}

// An Error is a task's failure in one operator.
type Error struct {
	Operator  string
	Batch     uint64
	Partition int
	Err       error
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s failed in batch %d, partition %d: %v", e.Operator, e.Batch, e.Partition, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Blame says that err arose in n, unless it is nil or names an operator already.
func (t *Task) Blame(n *Node, err error) error {
	if err == nil {
		return nil
	}
	if blamed := new(*Error); errors.As(err, blamed) {
		return *blamed
	}
	return &Error{Operator: n.String(), Batch: t.Batch.ID, Partition: t.Partition, Err: err}
}
