package driver

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/weirstream/weir/executor"
	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/rpc"
	"github.com/weirstream/weir/internal/state"
)

// readState reads committed state beside the batch loop, which only publishes where that state is.
var readState = rpc.NewCall[stateRequest, stateRecords]("weir.Driver/ReadState")

type stateRequest struct {
	State     string
	Selection state.Selection
}

// stateRecords may hold more entries than were asked for.
type stateRecords struct {
	Batch   uint64
	Records [][]byte
}

func (s stateRecords) each(visit func(arrow.Record) error) error {
	for _, data := range s.Records {
		record, err := codec.Unmarshal(data)
		if err == nil {
			err = visit(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type queries struct {
	latest   atomic.Pointer[commitView]
	restores *semaphore.Weighted // bounds the reads from the checkpoint, which are slow and large
}

// A commitView says where the state of one commit can be read. It never changes.
type commitView struct {
	batch    uint64
	states   map[int]stateView // by node
	replaced chan struct{}     // closed when there is a later view
}

type stateView struct {
	history  state.History
	holdings []holding // nil if no executor has the committed state
}

// A holding is key groups in an executor's memory, as an attempt left them.
type holding struct {
	groups []int
	stamp  uint64
	holder *peer
}

func (d *Driver) openQueries() {
	d.queries.restores = semaphore.NewWeighted(2)
	d.publishView()
	d.hooks.afterBatch = append(d.hooks.afterBatch, func(*execution, time.Time) { d.publishView() })
	readState.Handle(d.mux, d.readState)
	api.Query.Handle(d.mux, d.query)
}

func (d *Driver) publishView() {
	view := &commitView{replaced: make(chan struct{})}
	d.checkpoint.View(func(m *checkpoint.Manifest) {
		view.batch = m.Batch
		for node, s := range d.shuffles {
			if s.node.State == nil {
				continue
			}
			v := stateView{history: m.States[s.id].History}
			if !s.ahead.Load() {
				v.holdings = s.holdings
			}
			entry(&view.states)[node] = v
		}
	})
	if old := d.queries.latest.Swap(view); old != nil {
		close(old.replaced)
	}
}

// A read that finds its groups in use waits up to batchPatience for the batch to end, and after
// maxMisses turns to the checkpoint.
const batchPatience, maxMisses = 2 * time.Second, 4

var errMovedOn = errors.New("a batch is using the state")

func (d *Driver) readState(ctx context.Context, r stateRequest) (found stateRecords, _ error) {
	n, err := statefulNode(d.graph, r.State)
	if err != nil {
		return found, err
	}
	groups, err := groupsToRead(n, d.shuffles[n.ID].groups, r.Selection)
	if err != nil {
		return found, err
	}
	for misses := 0; d.ctx.Err() == nil; misses++ {
		view := d.queries.latest.Load()
		found.Batch = view.batch
		if holdings := view.states[n.ID].holdings; holdings != nil && misses < maxMisses {
			found.Records, err = readHoldings(ctx, n, holdings, groups, r.Selection)
			if err == nil {
				return found, nil
			}
			if errors.Is(err, errMovedOn) && view.awaitNext(ctx) {
				continue
			}
		}
		found.Records, err = d.readCheckpoint(ctx, n, view.states[n.ID].history, groups, r.Selection)
		if !errors.Is(err, blob.ErrCorrupt) || view == d.queries.latest.Load() { // else its files may have been cleaned up
			return found, err
		}
	}
	return found, context.Cause(d.ctx)
}

func (v *commitView) awaitNext(ctx context.Context) bool {
	select {
	case <-v.replaced:
		return true
	case <-ctx.Done():
	case <-time.After(batchPatience):
	}
	return false
}

// groupsToRead returns the group of the selected key, if that is known, and otherwise all.
func groupsToRead(n *plan.Node, groups int, s state.Selection) (ids []int, err error) {
	err = plan.Protect(func() error { // the partitioner may be the user's
		if s.Limit == 0 && n.Keying != nil {
			if id, ok := n.Keying.Group(n.State.Main().Key(s.Key), groups); ok {
				ids = []int{id}
				return nil
			}
		}
		for id := range groups {
			ids = append(ids, id)
		}
		return nil
	})
	return ids, err
}

// readHoldings makes one call to each executor that holds any of the groups, which are sorted.
func readHoldings(ctx context.Context, n *plan.Node, holdings []holding, groups []int, s state.Selection) ([][]byte, error) {
	reads := map[*peer]executor.StateRead{}
	for _, h := range holdings {
		for _, group := range h.groups {
			if _, wanted := slices.BinarySearch(groups, group); wanted {
				r := reads[h.holder]
				reads[h.holder] = executor.StateRead{Node: n.ID, Groups: append(r.Groups, group), Stamps: append(r.Stamps, h.stamp), Selection: s}
			}
		}
	}
	records := make([][]byte, len(reads))
	var calls errgroup.Group
	for i, p := range slices.Collect(maps.Keys(reads)) {
		calls.Go(func() (err error) {
			if p == nil || p.ctx.Err() != nil {
				return rpc.ErrUnavailable
			}
			if records[i], err = executor.ReadState.Do(ctx, p.conn, reads[p]); err == nil && len(records[i]) == 0 {
				return errMovedOn
			}
			return err
		})
	}
	return records, calls.Wait()
}

// readCheckpoint restores a few groups at a time, until it has enough entries.
func (d *Driver) readCheckpoint(ctx context.Context, n *plan.Node, h state.History, groups []int, s state.Selection) (records [][]byte, _ error) {
	if err := d.queries.restores.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer d.queries.restores.Release(1)
	var keys int64
	for ids := range slices.Chunk(groups, 1+len(groups)/16) {
		restored, err := n.State.Restore(ctx, d.checkpoint.Store, &h, ids)
		if err != nil {
			return nil, err
		}
		record, err := n.State.Main().Read(restored, s)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
		if keys += n.State.Main().Count(restored); s.Limit > 0 && keys >= int64(s.Limit) {
			break
		}
	}
	return records, nil
}
