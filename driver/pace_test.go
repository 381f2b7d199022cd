package driver

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/receivers"
)

func TestAutoIntervalSettlesAfterATenfoldStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := scripted{arrived: func(t float64) float64 { return 500*t + 4500*max(t-2, 0) }}
		w := watch(t, map[string]string{"interval": "auto"}, func(job *dstream.Job) {
			toNowhere(costly(source.read(job), 20*time.Millisecond, 100*time.Microsecond))
		})
		time.Sleep(2 * time.Second)
		before := w.lastBatch()
		require.InEpsilon(t, 29*time.Millisecond, before.Interval, 0.2, "20ms must fit in 75% of it, beside a load of 5%")

		time.Sleep(4 * time.Second)
		settled := w.batchesAfter(before.ID + 10)
		require.Greater(t, len(settled), 20)
		for _, b := range settled {
			require.InEpsilon(t, settled[len(settled)-1].Interval, b.Interval, 0.1, "batch %d", b.ID)
			require.Less(t, b.Took, b.Interval)
			require.Less(t, b.Interval, 120*time.Millisecond)
			require.Zero(t, b.Delay)
		}
	})
}

func TestMemoryStaysInBudgetUnderABacklogOfTenTimesThat(t *testing.T) {
	const budget, rowBytes = 16 << 20, 1 << 10
	const rows = 10 * budget / rowBytes
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var seen, peak, firstOutput atomic.Int64
	before := live()
	w := watch(t, map[string]string{"memory": "16MiB", "drain": "true"}, func(job *dstream.Job) {
		text := dstream.Map(scripted{arrived: atOnce(rows), rowBytes: rowBytes}.read(job), func(int64) string { return strings.Repeat("x", rowBytes) })
		shuffled := dstream.Filter(dstream.Repartition(text, 2), func(string) bool {
			if seen.Add(1)%10_000 == 1 {
				peak.Store(max(peak.Load(), live()))
			}
			return true
		})
		toFunc(dstream.Count(shuffled), func(n int64) error {
			firstOutput.CompareAndSwap(0, n)
			return nil
		})
	})
	require.NoError(t, w.Wait())
	require.EqualValues(t, rows, seen.Load())
	require.EqualValues(t, budget/16/rowBytes, firstOutput.Load(), "the first batch is bounded like the rest")
	require.Less(t, peak.Load()-before, int64(budget))
}

func TestCapHoldsThroughIdlingABurstAndAStalledSink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		var published atomic.Int64
		source := scripted{arrived: func(t float64) float64 { return min(max(t-30, 0)*1e9, 1e6) }}
		w := watch(t, map[string]string{"operators.in.max_rate": "1000"}, func(job *dstream.Job) {
			toFunc(costly(source.read(job), 0, time.Microsecond), func(n int64) error {
				if down.Load() {
					return errors.New("connection refused")
				}
				published.Add(n)
				return nil
			})
		})
		time.Sleep(20500 * time.Millisecond)
		require.Equal(t, "Idle: no input has arrived lately.", w.look().Verdict.Text)
		time.Sleep(20 * time.Second)
		require.Equal(t, "Held back on purpose: operators.in.max_rate leaves 990,000 rows unread in script.", w.look().Verdict.Text)

		down.Store(true)
		time.Sleep(30 * time.Second)
		stalled := w.look()
		require.Equal(t, api.Failing, stalled.Verdict.Health)
		require.Contains(t, stalled.Verdict.Text, "connection refused")
		require.EqualValues(t, 30, stalled.Outputs[0].BacklogRows)
		timeline := w.reports.Timeline()
		require.Greater(t, timeline[len(timeline)-1].Latency, 30*time.Second)
		require.Equal(t, "sink", answerOf(w, api.Diagnose, struct{}{}).Limit.Kind)

		down.Store(false)
		time.Sleep(20 * time.Second) // the longest pause between tries is 15s
		require.EqualValues(t, 60_000, published.Load())
		require.False(t, w.look().Outputs[0].Failing)
		for _, b := range w.batchesAfter(31) {
			require.EqualValues(t, 1000, b.Rows, "batch %d", b.ID)
		}
	})
}

func TestABurstAndAStalledSinkStarveNoPartition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const partitions, maxBytes = 5, 1 << 20
		var down atomic.Bool
		var read [partitions]atomic.Int64
		burst := scripted{arrived: func(t float64) float64 { return max(t-10, 0) * 1e9 }, rowBytes: 1 << 10}
		w := watch(t, map[string]string{"batch.max_bytes": "1MiB", "operators.steady.max_partition_rate": "3"}, func(job *dstream.Job) {
			toFunc(costly(burst.read(job), 0, time.Millisecond), func(int64) error {
				if down.Load() {
					return errors.New("connection refused")
				}
				return nil
			})
			steady := receivers.Generate("steady", func(i int64) int64 { return i }, receivers.Rate(1000), receivers.Partitions(partitions))
			toFunc(dstream.Read(job, steady).Named("steady"), func(i int64) error {
				read[i%partitions].Add(1)
				return nil
			})
		})
		for _, phase := range []string{"idle", "burst", "stall", "stall", "stall", "recovery"} {
			down.Store(phase == "stall")
			time.Sleep(10 * time.Second)
			for i := range read {
				require.InDelta(t, 30, read[i].Swap(0), 8, "partition %d in the %s", i, phase)
			}
		}
		for _, b := range w.batchesAfter(0) {
			require.LessOrEqual(t, b.Bytes, int64(maxBytes), "batch %d", b.ID)
		}
		require.Greater(t, w.lastBatch().Bytes, int64(maxBytes*9/10))
	})
}

func TestThroughputRecoversAfterAStalledBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		w := watch(t, map[string]string{"memory": "1GiB"}, func(job *dstream.Job) {
			counts := costly(scripted{arrived: atOnce(1e9), rowBytes: 32 << 10}.read(job), 0, time.Millisecond)
			toNowhere(dstream.Filter(counts, func(int64) bool {
				if at := time.Since(start); at > 10*time.Second { // every task, since an early one may be dropped
					time.Sleep(40*time.Second - at)
				}
				return true
			}))
		})
		time.Sleep(10 * time.Second)
		before := w.lastBatch()
		require.InEpsilon(t, 1000, before.Rows, 0.05, "as many as fit in the interval")
		time.Sleep(20 * time.Second)
		require.Contains(t, w.look().Verdict.Text, "Stalled: the present batch has been running for")
		time.Sleep(25 * time.Second)
		after := w.batchesAfter(before.ID + 3)
		require.Greater(t, len(after), 10)
		for _, b := range after {
			require.InEpsilon(t, before.Rows, b.Rows, 0.05, "batch %d", b.ID)
		}
	})
}

func TestResultsAreTheSameWithAutoAndFixedIntervals(t *testing.T) {
	type results struct {
		windows map[dstream.Windowed[int64, int64]]int
		totals  map[int64]int64
	}
	run := func(interval string) (r results, batches uint64) {
		r = results{map[dstream.Windowed[int64, int64]]int{}, map[int64]int64{}}
		synctest.Test(t, func(t *testing.T) {
			w := watch(t, map[string]string{"interval": interval, "auto.min": "70ms"}, func(job *dstream.Job) {
				source := scripted{arrived: func(t float64) float64 { return min(300*t*t, 3000) }}
				timed := dstream.WithEventTime(source.read(job), dstream.MaxDelay(10*time.Second), func(i int64) time.Time { return time.Unix(i-i*7%9, 0) })
				keyed := dstream.KeyBy(timed, func(i int64) int64 { return i % 5 })
				toFunc(dstream.ReducePerWindow(keyed, dstream.Tumbling(time.Minute), dstream.Sum[int64]), func(w dstream.Windowed[int64, int64]) error {
					r.windows[w]++
					return nil
				})
				dstream.RunningReduceByKey(keyed, dstream.Sum[int64]).ForeachRDD(func(_ context.Context, batch dstream.Batch[dstream.Pair[int64, int64]]) error {
					for _, p := range batch.Collect() {
						r.totals[p.Key] = p.Value
					}
					return nil
				})
			})
			time.Sleep(6500 * time.Millisecond)
			batches = w.lastBatch().ID
		})
		return r, batches
	}
	fixed, few := run("1s")
	auto, many := run("auto")
	require.Greater(t, many, 5*few)
	require.Greater(t, len(fixed.windows), 200)
	require.Equal(t, fixed, auto)
}
