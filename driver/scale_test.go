package driver

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/executor"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/rig"
	"github.com/weirstream/weir/internal/rpc"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/scheduler"
)

// A wide source has a row more in each of its partitions for every batch.
type wide []string

func (wide) Info() dstream.SourceInfo { return dstream.SourceInfo{Name: "wide"} }

func (w wide) Plan(_ context.Context, at *dstream.Positions[int64], _ dstream.Limits) (offer dstream.Offer[int64], _ error) {
	for _, partition := range w {
		next, _ := at.Get(partition)
		at.Set(partition, next+1)
		offer.Splits = append(offer.Splits, dstream.Split[int64]{Partition: partition, Range: next, Bytes: 8})
	}
	return offer, nil
}

func (wide) Read(_ context.Context, row int64, out dstream.Emitter[int64]) error {
	return out.Emit([]int64{row})
}

// simulatedExecutor answers every task at once, and a keyed one with a layer that changed a tenth of its state.
func simulatedExecutor() rpc.Conn {
	mux := rpc.NewMux()
	executor.Ping.Handle(mux, func(context.Context, executor.Heartbeat) (executor.Health, error) { return executor.Health{}, nil })
	executor.Allot.Handle(mux, func(context.Context, executor.Allotment) (struct{}, error) { return struct{}{}, nil })
	executor.Run.Handle(mux, func(_ context.Context, l executor.Launch, send func(executor.Report) error) error {
		for _, spec := range l.Specs {
			result := &plan.Result{Work: []plan.Work{{Node: l.Root, Rows: 1000}}}
			if spec.Stamps != nil {
				file := checkpoint.TaskFile(1, l.Batch.ID, spec.Attempt, 1)
				result.State, result.GroupRows = state.Size{Keys: 10_000}, make([]int64, len(spec.Stamps))
				result.Layer = &state.Layer{Batch: l.Batch.ID, Rows: 1000, Blob: blob.Ref{File: file, Size: 1 << 20}}
				for _, group := range spec.Rewrite.Groups {
					result.Layer.Rewritten = map[int]uint64{group: l.Batch.ID}
				}
				for _, group := range l.Batch.Layouts[l.Root].Partitions[spec.Partition] {
					result.Layer.Groups.Add(group)
				}
			}
			if err := send(executor.Report{Attempt: spec.Attempt, Took: time.Millisecond, Result: result}); err != nil {
				return err
			}
		}
		return nil
	})
	return mux
}

// BenchmarkBatchOfTenThousandTasks times all that the driver does for a batch, from asking the source to
// the synced commit, with 5,000 source tasks and 5,000 keyed ones on 1,000 executors.
func BenchmarkBatchOfTenThousandTasks(b *testing.B) {
	const partitions, executors = 5000, 1000
	disk, err := store.Open(b.Context(), b.TempDir())
	require.NoError(b, err)
	settings := Defaults()
	settings.Checkpoint, settings.Partitions, settings.KeyGroups = b.TempDir(), partitions, partitions
	source := make(wide, partitions)
	for i := range source {
		source[i] = fmt.Sprint(i)
	}
	r := &rig.Rig{Store: disk, Now: time.Now, Log: slog.New(slog.DiscardHandler)}
	d, err := Start(rig.With(b.Context(), r), "scale", settings, struct{}{}, func(job *dstream.Job, _ struct{}) error {
		dstream.RunningCountByValue(dstream.Read(job, dstream.FromReplayable[int64, int64, int64](source))).Named("counts").Keep()
		return nil
	})
	require.NoError(b, err)
	defer func() { _ = r.Controls.Close(false) }() // which is a crash, and says so
	home := d.roster.peers[homeID]
	home.Reserved = true
	d.join(home)
	for i := range executors {
		e := scheduler.Executor{ID: scheduler.ExecutorID(fmt.Sprint("w", i)), Host: fmt.Sprint(i), Slots: 5}
		d.join(d.newPeer(e, offer{Cores: 5}, e.Host, simulatedExecutor()))
	}
	tasks := 0
	d.hooks.afterBatch = append(d.hooks.afterBatch, func(done *execution, _ time.Time) { tasks = len(done.attempts) })
	for range 50 { // until the history has its full length
		require.NoError(b, d.tick())
	}
	for b.Loop() {
		require.NoError(b, d.tick())
	}
	require.GreaterOrEqual(b, tasks, 2*partitions)
}
