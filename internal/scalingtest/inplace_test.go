package scalingtest

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/plan"
)

// A topic has ten keys in each partition, and gives them all in every batch, with the batch's number.
type topic struct {
	name       string
	partitions int
}

func (t topic) Info() dstream.SourceInfo { return dstream.SourceInfo{Name: t.name, Keyed: true} }

func (t topic) Plan(_ context.Context, at *dstream.Positions[int], _ dstream.Limits) (dstream.Offer[pair], error) {
	offer := dstream.Offer[pair]{Lag: map[string]int64{}}
	for i := range t.partitions {
		name := strconv.Itoa(i)
		batch, _ := at.Get(name)
		at.Set(name, batch+1)
		offer.Lag[name], offer.Splits = 0, append(offer.Splits, dstream.Split[pair]{Partition: name, Range: dstream.KV(i, batch+1)})
	}
	return offer, nil
}

func (topic) Read(_ context.Context, r pair, out dstream.Emitter[pair]) error {
	return out.Emit(keyedFrom(10*r.Key, r.Value))
}

func keyedFrom(first, value int) (rows []pair) {
	for i := range 10 {
		rows = append(rows, dstream.KV(first+i, value))
	}
	return rows
}

func readTopic(job *dstream.Job, name string, partitions int) pairs {
	return dstream.Read(job, dstream.FromReplayable(topic{name, partitions}))
}

// requireValues checks that each key of n partitions came once, with the value.
func requireValues(t *testing.T, rows []placed[pair], n, value int) {
	t.Helper()
	got, want := make([]pair, len(rows)), []pair{}
	for i, p := range rows {
		got[i] = p.Row
	}
	for partition := range n {
		want = append(want, keyedFrom(10*partition, value)...)
	}
	slices.SortFunc(got, func(a, b pair) int { return a.Key - b.Key })
	require.Equal(t, want, got)
}

func added(s dstream.DStream[dstream.Pair[int, dstream.Joined[int, int]]]) pairs {
	return dstream.MapValues(s, func(j dstream.Joined[int, int]) int { return j.Left + j.Right })
}

// noteTasks records each task that has rows of s.
func noteTasks(s pairs, tasks *tray[*plan.Task]) pairs {
	return dstream.TryMap(s, func(ctx context.Context, p pair) (pair, error) {
		tasks.add(plan.Running(ctx))
		return p, nil
	})
}

// requireOneTaskEach checks that n attempts did all the noted work, and had no shuffle blocks.
func requireOneTaskEach(t *testing.T, n int, tasks *tray[*plan.Task]) {
	t.Helper()
	noted := tasks.take()
	require.Len(t, tally(noted, func(task *plan.Task) uint64 { return task.Attempt }), n)
	for _, task := range noted {
		require.Empty(t, task.Shuffled)
		require.Empty(t, slices.Concat(task.Fetched...))
	}
}

func TestCoPartitionedInputsAreJoinedByOneTaskEachWithNoShuffle(t *testing.T) {
	var out probe[pair]
	var tasks tray[*plan.Task]
	j := startJob(t, 2, func(job *dstream.Job) {
		a, b := noteTasks(readTopic(job, "a", 9), &tasks), noteTasks(readTopic(job, "b", 9), &tasks)
		out.watch("out", noteTasks(added(dstream.Join(a, b).PartitionBy(dstream.SourcePartitions(9))), &tasks))
	})
	for batch := 1; batch <= 2; batch++ {
		j.step()
		rows := out.take()
		requireValues(t, rows, 9, 2*batch)
		require.Len(t, tally(rows, executorOf), batch+1)
		requireOneTaskEach(t, 9, &tasks)
		require.NoError(t, j.AddWorker())
	}
}

func TestStateThatIsFedInPlaceSurvivesRestartsAndFewerTasks(t *testing.T) {
	var out probe[pair]
	var tasks tray[*plan.Task]
	j := startJob(t, 2, func(job *dstream.Job) {
		both := noteTasks(dstream.Union(readTopic(job, "a", 4), readTopic(job, "b", 4)), &tasks)
		sums := dstream.RunningReduceByKey(both, dstream.Sum[int]).PartitionBy(dstream.SourcePartitions(4)).Named("sums")
		out.watch("out", noteTasks(sums, &tasks))
	})
	step := func(batch, wantTasks int) {
		j.step()
		requireValues(t, out.take(), 4, batch*(batch+1))
		requireOneTaskEach(t, wantTasks, &tasks)
	}
	step(1, 4)
	j.restart()
	step(2, 4)
	require.NoError(t, j.rebalance(api.Shape{Parallelism: map[string]int{"sums": 2}}))
	j.restart()
	step(3, 2)
}

func TestASourceThatIsReadInPlaceStillServesItsOtherConsumers(t *testing.T) {
	var plain, shuffled, selfJoined, second probe[pair]
	j := startJob(t, 2, func(job *dstream.Job) {
		other, a, inPlace := readTopic(job, "other", 3), readTopic(job, "a", 3), dstream.SourcePartitions(3)
		plain.watch("plain", a)
		shuffled.watch("shuffled", dstream.ReduceByKey(a, dstream.Sum[int]))
		selfJoined.watch("self", added(dstream.Join(a, a).PartitionBy(inPlace).Partitions(2)))
		second.watch("second", added(dstream.Join(other, a).PartitionBy(inPlace)))
	})
	for batch := 1; batch <= 2; batch++ {
		j.step()
		requireValues(t, plain.take(), 3, batch)
		requireValues(t, shuffled.take(), 3, batch)
		requireValues(t, selfJoined.take(), 3, 2*batch)
		requireValues(t, second.take(), 3, 2*batch)
	}
}

func TestASourceIsReadEvenIfItsRowsFallBetweenTwoWindows(t *testing.T) {
	var plain probe[pair]
	j := startJob(t, 0, func(job *dstream.Job) {
		a := readTopic(job, "a", 3)
		plain.watch("plain", a)
		discard(dstream.GroupByKeyAndWindow(a, time.Second, 3*time.Second).PartitionBy(dstream.SourcePartitions(3)))
	})
	for batch := 1; batch <= 3; batch++ {
		j.step()
		requireValues(t, plain.take(), 3, batch)
	}
}

func TestSourcesThatAreReadInPlaceMoveTheWatermark(t *testing.T) {
	var out probe[pair]
	j := startJob(t, 2, func(job *dstream.Job) {
		timed := dstream.WithEventTime(readTopic(job, "a", 3), dstream.MaxDelay(0), func(p pair) time.Time { return time.Unix(int64(p.Value), 0) })
		windows := dstream.ReducePerWindow(timed, dstream.Tumbling(time.Second), dstream.Sum[int]).PartitionBy(dstream.SourcePartitions(3))
		out.watch("out", dstream.Map(windows, func(w dstream.Windowed[int, int]) pair { return dstream.KV(w.Key, w.Value) }))
	})
	for range 3 {
		j.step()
	}
	requireValues(t, slices.DeleteFunc(out.take(), func(p placed[pair]) bool { return p.Row.Value > 1 }), 3, 1)
}

func TestInputsWithOtherPartitionCountsAreNotJoinedInPlace(t *testing.T) {
	j := startJob(t, 2, func(job *dstream.Job) {
		discard(added(dstream.Join(readTopic(job, "a", 4), readTopic(job, "b", 3)).PartitionBy(dstream.SourcePartitions(4))))
	})
	require.Regexp(t, `has 3 partitions, and Join .* takes its keys from 4`, j.tryStep())
}
