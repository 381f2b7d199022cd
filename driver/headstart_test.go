package driver

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/receivers"
)

// A backlog is drained in batches of batchRows generated rows.
const (
	batchRows, batches = 32 << 10, 10
	batchBytes         = "1280KiB"
)

func backlog(job *dstream.Job) dstream.DStream[int64] {
	return dstream.Read(job, receivers.Generate("rows", func(i int64) int64 { return i }, receivers.Limit(batches*batchRows)))
}

func draining(changes map[string]string) map[string]string {
	settings := map[string]string{"finish": "true", "batch.max_bytes": batchBytes}
	maps.Copy(settings, changes)
	return settings
}

// slow takes a time for each 1,024 rows.
func slow(s dstream.DStream[int64], each time.Duration) dstream.DStream[int64] {
	return dstream.Map(s, func(i int64) int64 {
		if i%1024 == 0 {
			time.Sleep(each)
		}
		return i
	})
}

func sumInto(total *int64, s dstream.DStream[int64]) {
	toFunc(dstream.Reduce(s, dstream.Sum[int64]), func(n int64) error {
		*total += n
		return nil
	})
}

const sumOfBacklog = batches * batchRows * (batches*batchRows - 1) / 2

func TestTheNextBatchUsesIdleSlots(t *testing.T) {
	run := func(changes map[string]string) (took time.Duration) {
		synctest.Test(t, func(t *testing.T) {
			var total int64
			start := time.Now()
			w := watch(t, draining(changes), func(job *dstream.Job) {
				read := slow(backlog(job), 10*time.Millisecond).Named("read")
				sumInto(&total, slow(dstream.Repartition(read, 1), 5*time.Millisecond))
			})
			require.NoError(t, w.Wait())
			require.EqualValues(t, sumOfBacklog, total)
			took = time.Since(start)
		})
		return took
	}
	// Each batch reads for 160 ms on both slots, and then works for 160 ms on one.
	took := run(map[string]string{"operators.read.max_running": "2"})
	require.Equal(t, batches*320*time.Millisecond, took, "a stage with a limit gets no head start")
	require.Less(t, run(nil), batches*260*time.Millisecond)
}

func TestAnEarlyTaskWaitsWhileAllSlotsAreBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var total int64
		var read, ahead atomic.Int64
		w := watch(t, draining(map[string]string{"slots": "1"}), func(job *dstream.Job) {
			rows := dstream.Map(slow(backlog(job), 10*time.Millisecond), func(i int64) int64 {
				read.Store(max(read.Load(), i))
				return i
			})
			sumInto(&total, dstream.Map(slow(dstream.Repartition(rows, 1), 5*time.Millisecond), func(i int64) int64 {
				ahead.Store(max(ahead.Load(), read.Load()-(i/batchRows+1)*batchRows))
				return i
			}))
		})
		require.NoError(t, w.Wait())
		require.EqualValues(t, sumOfBacklog, total)
		require.Less(t, ahead.Load(), int64(batchRows/4))
	})
}

func TestAnEarlyTaskThatHoldsWhatOthersNeedIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var total int64
		start := time.Now()
		connection := make(chan struct{}, 1)
		connected := func(s dstream.DStream[int64]) dstream.DStream[int64] {
			return dstream.MapPartitions(s, func(rows iter.Seq[int64]) iter.Seq[int64] {
				return func(yield func(int64) bool) {
					connection <- struct{}{}
					defer func() { <-connection }()
					rows(yield)
				}
			})
		}
		w := watch(t, draining(nil), func(job *dstream.Job) {
			sumInto(&total, connected(dstream.Repartition(slow(connected(backlog(job)), time.Millisecond), 2)))
		})
		require.NoError(t, w.Wait())
		require.EqualValues(t, sumOfBacklog, total)
		require.InDelta(t, 1500*time.Millisecond, time.Since(start), float64(500*time.Millisecond), "it is waited for once")
	})
}

func TestAHeadStartIsDeclinedIfStateTakesOverAQuarterOfMemory(t *testing.T) {
	const keys = batchRows / 4 // so the first batch brings the state to its full size
	// run returns how many batches were read from before the one before them had ended.
	run := func(memory int64) (early int, stateBytes int64) {
		synctest.Test(t, func(t *testing.T) {
			var begun [batches + 1]atomic.Bool
			counts := map[int64]int64{}
			w := watch(t, draining(map[string]string{"memory": strconv.FormatInt(memory, 10) + "B"}), func(job *dstream.Job) {
				rows := dstream.Map(backlog(job), func(i int64) int64 {
					begun[i/batchRows].Store(true)
					return i
				})
				toFunc(dstream.RunningCountByValue(dstream.Map(rows, func(i int64) int64 { return i % keys })), func(p dstream.Pair[int64, int64]) error {
					counts[p.Key] = p.Value
					return nil
				})
				firsts := dstream.Filter(rows, func(i int64) bool { return i%batchRows == 0 })
				toNowhere(dstream.Map(slow(dstream.Repartition(firsts, 1), 100*time.Millisecond), func(i int64) int64 {
					if begun[i/batchRows+1].Load() {
						early++
					}
					return i
				}))
			})
			time.Sleep(550 * time.Millisecond)
			for _, o := range w.look().Operators {
				if o.State != nil {
					stateBytes += o.State.Bytes
				}
			}
			require.NoError(t, w.Wait())
			require.Equal(t, slices.Repeat([]int64{batches * batchRows / keys}, keys), slices.Collect(maps.Values(counts)))
		})
		return early, stateBytes
	}
	_, state := run(1 << 30)
	early, _ := run(state * 9 / 2)
	require.Equal(t, batches-1, early)
	early, _ = run(state * 7 / 2)
	require.LessOrEqual(t, early, 1, "only the second batch is cut while there is no state")
}

func TestAnEarlyTaskThatFailsIsTriedAgainInItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var total int64
		var failed sync.Map
		w := watch(t, draining(nil), func(job *dstream.Job) {
			rows := dstream.TryMap(backlog(job), func(_ context.Context, i int64) (int64, error) {
				if i%batchRows != 2000 {
					return i, nil
				}
				if _, again := failed.LoadOrStore(i, true); again {
					return i, nil
				}
				return 0, dstream.Transient(errors.New("a hiccup"))
			})
			sumInto(&total, slow(dstream.Repartition(rows, 1), time.Millisecond))
		})
		require.NoError(t, w.Wait())
		require.EqualValues(t, sumOfBacklog, total)
	})
}

func TestAHeadStartIsDroppedIfItsTableOrLayoutChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var version atomic.Int64
		var versions [batches][]int64
		totals := map[int64]int64{}
		w := watch(t, draining(nil), func(job *dstream.Job) {
			table := dstream.NewTable(job, "version", func(_ context.Context, put func(bool, int64)) error {
				put(true, version.Add(1))
				return nil
			}).Refresh(700 * time.Millisecond)
			rows := slow(backlog(job), 10*time.Millisecond)
			seen := dstream.Lookup(rows, table, func(int64) bool { return true },
				func(i, version int64, _ bool) dstream.Pair[int64, int64] { return dstream.KV(i/batchRows, version) })
			toFunc(dstream.CountByValue(seen), func(p dstream.Pair[dstream.Pair[int64, int64], int64]) error {
				versions[p.Key.Key] = append(versions[p.Key.Key], p.Key.Value)
				return nil
			})
			counts := dstream.RunningCountByValue(dstream.Map(rows, func(i int64) int64 { return i % 64 })).Named("counts")
			toFunc(counts, func(p dstream.Pair[int64, int64]) error {
				totals[p.Key] = p.Value
				return nil
			})
			toNowhere(slow(dstream.Repartition(rows, 1), 5*time.Millisecond))
		})
		time.Sleep(time.Second)
		answerOf(w, api.Rebalance, api.Shape{Parallelism: map[string]int{"counts": 5}})
		require.NoError(t, w.Wait())
		require.Equal(t, slices.Repeat([]int64{batches * batchRows / 64}, 64), slices.Collect(maps.Values(totals)))
		for batch, seen := range versions {
			require.Len(t, seen, 1, "batch %d", batch)
		}
		require.Greater(t, versions[batches-1][0], versions[0][0])
	})
}

func TestWindowsCloseAndRowsAreLateAsWithNoHeadStart(t *testing.T) {
	run := func(changes map[string]string) (windows []dstream.Windowed[int64, int64], late int64) {
		synctest.Test(t, func(t *testing.T) {
			w := watch(t, draining(changes), func(job *dstream.Job) {
				timed := dstream.WithEventTime(backlog(job), dstream.MaxDelay(time.Second), func(i int64) time.Time {
					return time.UnixMilli(i - i%7/6*batchRows*2)
				})
				keyed := dstream.KeyBy(timed, func(i int64) int64 { return i % 3 }).Named("read")
				sums := dstream.ReducePerWindow(keyed, dstream.Tumbling(5*time.Second), dstream.Sum[int64])
				toFunc(dstream.Repartition(sums, 1), func(w dstream.Windowed[int64, int64]) error {
					windows = append(windows, w)
					return nil
				})
				toNowhere(slow(dstream.Repartition(timed, 1), time.Millisecond))
			})
			require.NoError(t, w.Wait())
			for _, b := range w.batchesAfter(0) {
				late += b.Late
			}
		})
		return windows, late
	}
	want, wantLate := run(map[string]string{"operators.read.max_running": "2"})
	got, late := run(nil)
	require.Positive(t, wantLate)
	require.Equal(t, wantLate, late)
	require.ElementsMatch(t, want, got)
}

func TestAStopLeavesTheBatchWithAHeadStartToTheNextRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var total int64
		settings := draining(map[string]string{"checkpoint": t.TempDir()})
		build := func(job *dstream.Job) {
			sumInto(&total, slow(dstream.Repartition(backlog(job), 1).Named("gathered"), 5*time.Millisecond))
		}
		w := watch(t, settings, build)
		time.Sleep(400 * time.Millisecond)
		w.stop()
		require.NoError(t, w.Wait())
		require.EqualValues(t, 3*batchRows*(3*batchRows-1)/2, total)

		require.NoError(t, watch(t, settings, build).Wait())
		require.EqualValues(t, sumOfBacklog, total)
	})
}

// A thrifty source fills the same map of lags for every offer.
type thrifty struct {
	scripted
	lag map[string]int64
}

func (s thrifty) Plan(ctx context.Context, at *dstream.Positions[int64], limits dstream.Limits) (dstream.Offer[[2]int64], error) {
	offer, err := s.scripted.Plan(ctx, at, limits)
	maps.Copy(s.lag, offer.Lag)
	offer.Lag = s.lag
	return offer, err
}

func TestPlanningAheadDoesNotChangeTheLagOfTheRunningBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := thrifty{scripted{arrived: atOnce(3 * batchRows), rowBytes: 40}, map[string]int64{}}
		w := watch(t, draining(nil), func(job *dstream.Job) {
			toNowhere(costly(dstream.Read(job, dstream.FromReplayable[int64, int64, [2]int64](source)), 100*time.Millisecond, 0))
		})
		time.Sleep(50 * time.Millisecond)
		require.Equal(t, map[string]int64{"0": 2 * batchRows}, w.look().Sources[0].Partitions)
		require.NoError(t, w.Wait())
	})
}
