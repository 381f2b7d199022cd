package executor

import (
	"time"

	"github.com/weirstream/weir/internal/inbox"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/rpc"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/scheduler"
)

// The calls that a driver makes to an executor.
var (
	// Run queues attempts for the executor's slots, and reports each as it ends.
	Run = rpc.NewStream[Launch, Report]("weir.Executor/Run")
	// StartEarly runs tasks of the next batch in idle slots, and keeps them for attempts until it is cancelled.
	StartEarly = rpc.NewStream[HeadStart, Declined]("weir.Executor/StartEarly")
	// Cancel stops an attempt.
	Cancel = rpc.NewCall[uint64, struct{}]("weir.Executor/Cancel")
	// Ping shows that the executor is alive.
	Ping = rpc.NewCall[Heartbeat, Health]("weir.Executor/Ping")
	// Poll runs a receiver, starting it if need be, and asks what it has logged.
	Poll = rpc.NewCall[PollRequest, Logged]("weir.Executor/Poll")
	// DropReceiver stops the receiver of a source node and closes its log.
	DropReceiver = rpc.NewCall[int, struct{}]("weir.Executor/DropReceiver")
	// Allot changes what the executor may use of its machine.
	Allot = rpc.NewCall[Allotment, struct{}]("weir.Executor/Allot")
	// CopyAhead restores key groups, replies once, and keeps them for a task until it is cancelled.
	CopyAhead = rpc.NewStream[Copy, struct{}]("weir.Executor/CopyAhead")
	// ReadState returns entries as an Arrow IPC stream, or nil if a batch has moved on with any of the groups.
	ReadState = rpc.NewCall[StateRead, []byte]("weir.Executor/ReadState")
)

// The calls that the driver serves.
var (
	// GetCommitted returns the committed state of a node.
	GetCommitted = rpc.NewCall[int, state.History]("weir.Driver/GetCommitted")
	// GetHistory is GetCommitted for a task, and fails if batches have run that the commit lacks.
	GetHistory = rpc.NewCall[int, state.History]("weir.Driver/GetHistory")
)

// An Allotment is an executor's part of its machine.
type Allotment struct {
	Slots   int
	Sharers int // processes among which the memory budget is divided
}

// A Copy names key groups of a node.
type Copy struct {
	Node   int
	Groups []int
}

// A StateRead selects entries of key groups as the attempts in Stamps left them.
type StateRead struct {
	Node      int
	Groups    []int
	Stamps    []uint64
	Selection state.Selection
}

// A Launch is attempts of one stage.
type Launch struct {
	Batch *plan.Batch
	Root  int
	Specs []plan.Spec
	// Inputs is the shuffle output to read, in the order in which it is merged.
	Inputs []Location
	// Oldest is the first attempt of the batch. The output of earlier ones is dropped.
	Oldest uint64
}

// A HeadStart is source tasks of a batch that has not begun.
type HeadStart struct {
	Batch *plan.Batch
	Tasks []EarlyTask
}

// Declined says that head starts do no good on the executor for now.
type Declined struct{}

// An EarlyTask is a task that an attempt may adopt, by the number in its Spec.
type EarlyTask struct {
	Root int
	Spec plan.Spec
}

// A Location is where the shuffle output of an attempt lies.
type Location struct {
	_        struct{} `cbor:",toarray"`
	Attempt  uint64
	Executor scheduler.ExecutorID
	Addr     string
}

// A Report is the end of an attempt. It has a Result or a Failure.
type Report struct {
	Attempt uint64
	Took    time.Duration // in its slot
	Result  *plan.Result  `cbor:",omitempty"`
	Failure *Failure      `cbor:",omitempty"`
}

// A Failure is why an attempt failed.
type Failure struct {
	Cause   scheduler.Cause
	Holder  scheduler.ExecutorID
	Message string
	err     error // within one process, so that users can match their own errors
}

func (f *Failure) Error() string { return f.Message }
func (f *Failure) Unwrap() error { return f.err }

// A Heartbeat tells an executor what it can forget.
type Heartbeat struct {
	// Current has, for each node with state, the first attempt of its last finished run. Key groups
	// with an older stamp have moved elsewhere.
	Current map[int]uint64
}

// Health is an executor's answer to a heartbeat.
type Health struct {
	// Leaving says that the process has been asked to exit, and waits to be relieved.
	Leaving bool
}

// A PollRequest asks for the next range of a receiver's log.
type PollRequest struct {
	Source            int
	Log               string // its folder in the store
	From, Committed   uint64
	MaxBytes, MaxRows int64 // with no MaxBytes, nothing is taken
	Mode              Mode
}

// A Mode is what the driver wants of a receiver.
type Mode int

// The modes.
const (
	Receiving Mode = iota
	Draining       // pass on the input that exists, then end
	Stopped        // receive nothing more
)

// Logged is what a receiver has for a batch.
type Logged struct {
	inbox.Offer
	Ended bool // nothing follows the offer
	// Problem is the error after which the receiver was last restarted, if that was lately.
	Problem string
}
