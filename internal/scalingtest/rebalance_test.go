package scalingtest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/streamtest"
)

// requireCopiedAhead checks that state has moved, and that no task had to restore any from nothing.
func requireCopiedAhead(j *job) (groups int64) {
	j.t.Helper()
	for _, restore := range j.log.with("msg", "restored state") {
		require.Equal(j.t, restore["groups"], restore["copied_ahead"])
		groups += restore["groups"].(int64)
	}
	require.Positive(j.t, groups)
	require.Empty(j.t, j.log.with("level", slog.LevelWarn))
	return groups
}

func TestAWorkerThatJoinsTakesOnlyItsShareOfTheState(t *testing.T) {
	c := startCounter(t, 2)
	before := c.round()
	require.NoError(t, c.AddWorker())
	require.Equal(t, before, rewound(c.round()), "the old owners go on while the state is copied")

	for key, now := range c.round() {
		if now.Executor != before[key].Executor {
			require.Equal(t, "worker-3", now.Executor)
		}
	}
	require.InDelta(t, 128/3, requireCopiedAhead(c.job), 1)
	require.InDelta(t, counterKeys/3, tally(c.round(), executorOf)["worker-3"], counterKeys/20)
}

// rewound returns rows as the round before would have had them.
func rewound(rows []placed[count]) []placed[count] {
	for i := range rows {
		rows[i].Row.Value--
	}
	return rows
}

func TestGoingFromTwoToThreeToOneWorkersLosesNothing(t *testing.T) {
	c := startCounter(t, 2)
	require.Len(t, tally(c.round(), executorOf), 2)
	require.NoError(t, c.rebalance(api.Shape{Workers: 3}))
	require.Len(t, tally(c.settle(), executorOf), 3)
	require.NoError(t, c.rebalance(api.Shape{Workers: 1}))
	require.Len(t, tally(c.settle(), executorOf), 1)
	requireCopiedAhead(c.job)
	require.Len(t, c.log.with("msg", "an executor handed over and left"), 2)
}

func TestACopyCatchesUpWithDeletionsAndRewrites(t *testing.T) {
	input, states := streamtest.NewInput[dstream.Pair[int, int]]("in"), new(probe[dstream.Pair[int, int]])
	j := startJob(t, 1, func(job *dstream.Job) {
		states.watch("out", dstream.UpdateStateByKey(input.Stream(job), func(_ int, values []int, sum int, _ bool) (int, bool) {
			for _, v := range values {
				sum += v
			}
			return sum, sum%5 != 0
		}))
	})
	want := map[int]int{}
	for batch := range 12 {
		for key := range 6000 { // enough for the history to be rewritten on the way
			value := 1 + (key+batch)%3
			input.Add(dstream.KV(key, value))
			if want[key] += value; want[key]%5 == 0 {
				delete(want, key)
			}
		}
		if batch%2 == 1 {
			require.NoError(t, j.AddWorker())
		}
		j.step()
		got := map[int]int{}
		for _, p := range states.take() {
			got[p.Row.Key] = p.Row.Value
		}
		require.True(t, maps.Equal(want, got), "batch %d", batch)
	}
	requireCopiedAhead(j)
}

func TestLosingTheNewOwnerOfAMoveLosesNothing(t *testing.T) {
	c := startCounter(t, 2)
	c.round()
	require.NoError(t, c.AddWorker())
	c.round()
	c.KillWorker(2)
	require.Len(t, tally(c.settle(), executorOf), 2)
}

func TestAnOverrideLastsUntilTheConfiguredValueChanges(t *testing.T) {
	c := startCounter(t, 2, func(s *driver.Settings) { s.Operators = operators{"counts": {Partitions: 2}} })
	partitions := func() int { return len(tally(c.settle(), partitionOf)) }
	require.Equal(t, 2, partitions())
	require.NoError(t, c.rebalance(api.Shape{Parallelism: map[string]int{"counts": 7}}))
	require.Equal(t, 7, partitions())
	c.restart()
	require.Equal(t, 7, partitions())

	for _, configured := range []int{3, 2} { // going back does not revive it
		c.settings.Operators = operators{"counts": {Partitions: configured}}
		c.restart()
		require.Equal(t, configured, partitions())
	}
}

func TestTuningLastsUntilTheConfiguredValueChanges(t *testing.T) {
	c := startCounter(t, 0)
	tune := func(changes map[string]string) {
		require.NoError(t, c.Serve(func() {
			_, err := api.Tune.Do(t.Context(), c.Conn(), changes)
			assert.NoError(t, err)
		}))
	}
	afterRestart := func() int {
		c.restart()
		return len(tally(c.round(), partitionOf))
	}
	tune(map[string]string{"operators.counts.partitions": "5"})
	require.Equal(t, 5, afterRestart())
	require.NoError(t, c.rebalance(api.Shape{Parallelism: map[string]int{"counts": 7}}))
	require.Equal(t, 7, afterRestart())
	for _, configured := range []int{3, 0} { // going back does not revive it
		c.settings.Operators = operators{"counts": {Partitions: configured}}
		require.Equal(t, cmp.Or(configured, 2), afterRestart())
	}

	tune(map[string]string{"operators.counts.partitions": "5", "auto.min": "5s"})
	c.settings.Auto.Max = time.Second
	require.Equal(t, 2, afterRestart(), "tuning that contradicts the config does not stop the start")
}

func TestRebalancingSlotsChangesHowManyTasksRunAtOnce(t *testing.T) {
	for _, workers := range []int{0, 1} {
		input, gate := streamtest.NewInput[int]("in"), new(turnstile)
		j := startJob(t, workers, func(job *dstream.Job) { dstream.Repartition(input.Stream(job), 12).ForeachPartition(gate.pass) })
		gate.expect(j, 2)
		for _, slots := range []int32{6, 1, 4} {
			require.NoError(t, j.rebalance(api.Shape{Slots: int(slots)}))
			gate.expect(j, slots)
		}
		require.Len(t, j.log.with("msg", "an executor joined"), 1+workers, "no worker is restarted")
	}
}

func TestAWrongRebalanceChangesNothing(t *testing.T) {
	c := startCounter(t, 0)
	for want, shape := range map[string]api.Shape{
		"nothing would change":          {},
		"start or stop instances":       {Workers: 2},
		"-1 slots is out of range":      {Slots: -1},
		`use one of ["counts"]`:         {Slots: 5, Parallelism: map[string]int{"count": 3}},
		"128 key groups, is out of ran": {Parallelism: map[string]int{"counts": 129}},
		"0 partitions for counts":       {Parallelism: map[string]int{"counts": 0}},
	} {
		require.ErrorContains(t, c.rebalance(shape), want)
	}
	require.Len(t, tally(c.settle(), partitionOf), 2)
}

func TestALeavingWorkerHandsOverItsReceiverAndState(t *testing.T) {
	s, counts := newSender(t), new(probe[dstream.Pair[string, int64]])
	j := startJob(t, 1, func(job *dstream.Job) {
		counts.watch("out", dstream.RunningCountByValue(dstream.Read(job, receivers.Socket(s.Addr().String()))))
	})
	j.step()
	conn := s.accept()
	fmt.Fprintln(conn, "a")
	require.Equal(t, "worker-1", stepUntil(j, counts, 1)[0].Executor)

	require.NoError(t, j.AddWorker())
	j.RetireWorker(0)
	var next io.Writer
	require.NoError(t, j.Serve(func() { // no batch runs meanwhile
		next = s.accept()
		clustertest.Await(t, "the hand-over", func() bool { return len(j.log.with("msg", "an executor handed over and left")) == 1 })
	}))
	fmt.Fprintln(next, "a")
	row := stepUntil(j, counts, 1)[0]
	require.Equal(t, "worker-2", row.Executor)
	require.Equal(t, dstream.KV("a", int64(2)), row.Row)
	requireCopiedAhead(j)
}

func TestALeavingWorkerBringsTheCommitForward(t *testing.T) {
	for _, workers := range []int{1, 2} {
		c := startCounter(t, workers, func(s *driver.Settings) { s.Commit.Every = time.Hour })
		c.feed()
		c.feed()
		require.Empty(t, c.output.all())
		c.RetireWorker(0)
		for len(c.log.with("msg", "an executor handed over and left")) == 0 {
			c.feed()
			require.NoError(t, c.Serve(pause))
			if workers == 1 {
				require.NoError(t, c.AddWorker())
			}
		}
		require.NoError(t, c.Drain())
		require.Equal(t, map[int64]int{c.rounds: counterKeys}, tally(latest(c.output.all()), func(n int64) int64 { return n }))
		require.Len(t, c.output.all(), int(c.rounds)*counterKeys)
		require.Empty(t, c.log.with("level", slog.LevelWarn), "no batch had to run again")
	}
}

func latest(rows []placed[count]) []int64 {
	counts := map[int]int64{}
	for _, p := range rows {
		counts[p.Row.Key] = p.Row.Value
	}
	return slices.Collect(maps.Values(counts))
}

func TestHotKeyGroupsMoveApart(t *testing.T) {
	input, sums := streamtest.NewInput[dstream.Pair[int, int]]("in"), new(probe[dstream.Pair[int, int]])
	j := startJob(t, 2, func(job *dstream.Job) {
		sums.watch("out", dstream.RunningReduceByKey(input.Stream(job), dstream.Sum[int]).
			PartitionBy(dstream.PartitionFunc("last digits", 16, func(key int) int { return key })))
	}, func(s *driver.Settings) { s.Slots = 1 })
	var first, last []placed[dstream.Pair[int, int]]
	const batches = 12
	for range batches {
		for key := range 1000 {
			input.Add(dstream.KV(2*key, 1)) // only the even groups, which start on one worker
		}
		j.step()
		last = sums.take()
		if first == nil {
			first = last
		}
	}
	require.Len(t, tally(first, executorOf), 1)
	require.Equal(t, map[string]int{"worker-1": 500, "worker-2": 500}, tally(last, executorOf))
	require.Equal(t, map[int]int{batches: 1000}, tally(last, func(p placed[dstream.Pair[int, int]]) int { return p.Row.Value }))
	requireCopiedAhead(j)
}

// A flood is a source that stays behind for a number of batches, each of which takes 5 s by the job's clock.
type flood struct {
	batches atomic.Int64
	clock   *atomic.Int64
}

func (*flood) Info() dstream.SourceInfo { return dstream.SourceInfo{Name: "flood"} }

func (f *flood) Plan(context.Context, *dstream.Positions[int], dstream.Limits) (dstream.Offer[int], error) {
	f.clock.Add(int64(5 * time.Second))
	lag := max(f.batches.Add(-1), 0)
	return dstream.Offer[int]{Splits: []dstream.Split[int]{{Partition: "p", Bytes: 1}}, Lag: map[string]int64{"p": lag}}, nil
}

func (*flood) Read(_ context.Context, _ int, out dstream.Emitter[int]) error {
	return out.Emit(numbers(200))
}

func TestWorkersFollowTheLoadBetweenTheirBounds(t *testing.T) {
	source, counts := new(flood), new(probe[count])
	j := startJob(t, 1, func(job *dstream.Job) {
		counts.watch("out", dstream.RunningCountByValue(dstream.Read(job, dstream.FromReplayable(source))))
	}, func(s *driver.Settings) { s.Interval, s.Autoscale.Max = driver.Interval(time.Hour), 3 })
	source.clock = &j.clock
	require.ErrorContains(t, j.rebalance(api.Shape{Workers: 2}), "follows the load")
	executors := func(steps int, backlog int64) int {
		for range steps {
			source.batches.Store(backlog)
			j.step()
		}
		rows := counts.all()
		return len(tally(rows[len(rows)-200:], executorOf))
	}
	require.Equal(t, 3, executors(6, 8))
	require.Equal(t, 1, executors(40, 0))

	var asked []string
	for _, entry := range j.log.with("msg", "asking for workers") {
		asked = append(asked, fmt.Sprint(entry["workers"]))
	}
	require.Equal(t, "2 3 2 1", strings.Join(asked, " "))
	require.Len(t, tally(latest(counts.all()), func(n int64) int64 { return n }), 1)
	require.EqualValues(t, len(counts.all())/200, latest(counts.all())[0])
}
