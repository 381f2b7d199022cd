// Package executor runs a job's tasks and receivers in one process. It holds shuffle blocks and
// state, and serves the blocks to other executors over Arrow Flight.
//
// An executor decides nothing, and holds nothing that cannot be rebuilt from the checkpoint. It lives
// for one run of one driver. This is an engine package, outside the API promise.
package executor

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow/flight"
	"google.golang.org/grpc"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/rpc"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/scheduler"
)

// Config is what an executor is made from.
type Config struct {
	ID         scheduler.ExecutorID
	Graph      *plan.Graph
	Slots      int   // until the first Allot
	Memory     int64 // of the process, before it is shared; see Budget
	OnError    plan.Policy
	Store      store.Store
	Checkpoint string // its id
	Epoch      uint64 // the driver's
	Driver     rpc.Conn
	Peers      *rpc.Pool // nil if there are none
	Log        *slog.Logger
}

// An Executor runs tasks and receivers.
type Executor struct {
	Config
	ctx     context.Context
	stop    context.CancelFunc
	cancels sync.Map // of context.CancelFunc, by attempt
	leaving atomic.Bool
	beats   atomic.Int64

	allotted
	early     headStarts
	shuffle   shuffleStore
	state     stateStore
	memory    *state.Memory
	tables    tableCache
	receivers receivers
}

// New returns an executor that serves the driver's calls on mux.
func New(config Config, mux *rpc.Mux) *Executor {
	e := &Executor{Config: config, early: headStarts{tasks: map[uint64]*earlyTask{}}}
	e.ctx, e.stop = context.WithCancel(context.Background())
	e.memory = state.NewMemory(0) // until allot
	for _, n := range e.Graph.Nodes {
		if n.State != nil {
			n.State.Memory = e.memory
		}
	}
	e.holdAllSlots()
	_, _ = e.allot(e.ctx, Allotment{Slots: config.Slots, Sharers: 1}) // it cannot fail
	Allot.Handle(mux, e.allot)
	CopyAhead.Handle(mux, e.copyAhead)
	ReadState.Handle(mux, e.readState)
	Run.Handle(mux, e.launch)
	StartEarly.Handle(mux, e.headStart)
	Poll.Handle(mux, e.poll)
	Cancel.Handle(mux, func(_ context.Context, attempt uint64) (struct{}, error) {
		if cancel, ok := e.cancels.Load(attempt); ok {
			cancel.(context.CancelFunc)()
		}
		return struct{}{}, nil
	})
	Ping.Handle(mux, func(_ context.Context, beat Heartbeat) (Health, error) {
		e.beats.Add(1)
		e.state.dropMoved(beat.Current)
		return Health{Leaving: e.leaving.Load()}, nil
	})
	DropReceiver.Handle(mux, func(_ context.Context, source int) (struct{}, error) {
		return struct{}{}, e.receivers.drop(source)
	})
	return e
}

// RegisterFlight serves the executor's shuffle blocks on a gRPC server.
func (e *Executor) RegisterFlight(server *grpc.Server) {
	flight.RegisterFlightServiceServer(server, &flightService{blocks: &e.shuffle})
}

// Leave asks the driver to move the executor's state and receivers elsewhere, and then let it go.
func (e *Executor) Leave() { e.leaving.Store(true) }

// Beats returns how many heartbeats the executor has had.
func (e *Executor) Beats() int64 { return e.beats.Load() }

// Close stops the receivers, makes what they have received durable, and cancels all tasks.
func (e *Executor) Close() error {
	err := e.receivers.close()
	e.stop()
	e.shuffle.close()
	return errors.Join(err, e.memory.Close())
}
