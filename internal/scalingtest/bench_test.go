package scalingtest

import (
	"context"
	"iter"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/sinks"
	"github.com/weirstream/weir/streamtest"
)

// BenchmarkRescale goes from two instances to three to one under a steady load on a million keys,
// and checks every running total on the way. A batch's delay is how much later than one interval after
// the last it was published.
func BenchmarkRescale(b *testing.B) {
	const keys, rate, interval = 1_000_000, 500_000, 200 * time.Millisecond
	var steady, moving time.Duration
	for b.Loop() {
		var (
			inexact   atomic.Int64
			rows      [4]atomic.Int64 // by instance
			published tray[time.Time]
		)
		f := newFleet(b, func(job *dstream.Job, instance int) {
			checked := dstream.MapPartitions(runningSums(job, instance, keys, receivers.Rate(rate)), func(totals iter.Seq[total]) iter.Seq[bool] {
				var n int64
				for row := range totals {
					n++
					if !row.exact(keys) {
						inexact.Add(1)
					}
				}
				rows[instance].Add(n)
				return slices.Values([]bool{true})
			})
			checked.WriteTo(sinks.Func("clock", func(context.Context, []sinks.Item[bool]) error {
				published.add(time.Now())
				return nil
			}))
		})
		f.settings.Interval = driver.Interval(interval)
		awaitRows := func(instance int, n int64) {
			n += rows[instance].Load()
			clustertest.Await(b, "a pass over the keys", func() bool { return rows[instance].Load() >= n })
		}
		worstDelay := func() (worst time.Duration) {
			times := published.take()
			for i := 1; i < len(times); i++ {
				worst = max(worst, times[i].Sub(times[i-1])-interval)
			}
			return worst
		}
		first := f.start()
		second := f.start(first)
		awaitRows(2, keys/2)
		worstDelay()
		awaitRows(2, keys)
		steady = max(steady, worstDelay())

		third := f.start(first)
		awaitRows(3, keys/3)
		second.cancel()
		third.stop(b)
		second.stop(b)
		awaitRows(1, keys)
		moving = max(moving, worstDelay())
		first.stop(b)
		require.Zero(b, inexact.Load())
	}
	b.ReportMetric(float64(steady.Milliseconds()), "steady-delay-ms")
	b.ReportMetric(float64(moving.Milliseconds()), "moving-delay-ms")
}

// drain measures a job that drains generated rows in one process, with a checkpoint on disk.
func drain[T any](b *testing.B, rows int64, row func(int64) T, build func(dstream.DStream[T]), edits ...func(*driver.Settings)) {
	for b.Loop() {
		settings := driver.Defaults()
		settings.Checkpoint, settings.Drain = filepath.Join(b.TempDir(), "state"), true
		for _, edit := range edits {
			edit(&settings)
		}
		require.NoError(b, driver.Run(b.Context(), "bench", settings, struct{}{}, builder(func(job *dstream.Job) {
			build(dstream.Read(job, receivers.Generate("rows", row, receivers.Limit(rows))))
		})))
	}
	b.ReportMetric(float64(rows)*float64(b.N)/b.Elapsed().Seconds(), "rows/s")
}

func uniform(i int64) pair { return dstream.KV(int(i*7919%100_000), 1) }

func runningSum(s pairs) { discard(dstream.RunningReduceByKey(s, dstream.Sum[int])) }

func BenchmarkSkew(b *testing.B) {
	const rows = 10_000_000
	b.Run("uniform", func(b *testing.B) { drain(b, rows, uniform, runningSum) })
	b.Run("90%_on_one_key", func(b *testing.B) {
		drain(b, rows, func(i int64) pair {
			if i%10 != 0 {
				return dstream.KV(0, 1)
			}
			return uniform(i / 10)
		}, runningSum)
	})
}

// BenchmarkKnownKeys puts five keys on five partitions. The work after the shuffle is waiting, 1 ms for
// each thousand rows, so that five tasks can run at once on any machine.
func BenchmarkKnownKeys(b *testing.B) {
	type row = dstream.Pair[string, int64]
	run := func(b *testing.B, place func(dstream.DStream[row]) dstream.DStream[row]) {
		drain(b, 1_000_000, func(i int64) row { return dstream.KV(segments[i%5], i) }, func(s dstream.DStream[row]) {
			discard(dstream.Filter(place(dstream.RepartitionByKey(s, 5)), func(r row) bool {
				if r.Value/5%1000 == 0 {
					pause()
				}
				return true
			}))
		}, func(s *driver.Settings) { s.Slots = 5 })
	}
	b.Run("hashed", func(b *testing.B) { run(b, func(s dstream.DStream[row]) dstream.DStream[row] { return s }) })
	b.Run("known", func(b *testing.B) {
		run(b, func(s dstream.DStream[row]) dstream.DStream[row] {
			return s.PartitionBy(dstream.KnownKeys(segments...))
		})
	})
}

// BenchmarkFinalStage sums five keys in one partition, with and without the map side's help.
func BenchmarkFinalStage(b *testing.B) {
	const rows = 10_000_000
	row := func(i int64) pair { return dstream.KV(int(i%5), 1) }
	b.Run("one_level", func(b *testing.B) {
		drain(b, rows, row, func(s pairs) { discard(dstream.ReduceByKey(dstream.Gather(s), dstream.Sum[int]).Partitions(1)) })
	})
	b.Run("two_levels", func(b *testing.B) {
		drain(b, rows, row, func(s pairs) { discard(dstream.ReduceByKey(s, dstream.Sum[int]).Partitions(1)) })
	})
}

// BenchmarkCommit runs batches of 1 MiB over 100,000 keys.
func BenchmarkCommit(b *testing.B) {
	for _, mode := range []string{"every_batch", "every_100ms", "at_end"} {
		b.Run(mode, func(b *testing.B) {
			drain(b, 5_000_000, uniform, runningSum, func(s *driver.Settings) {
				s.Batch.MaxBytes, s.Commit.AtEnd = 1<<20, mode == "at_end"
				if mode == "every_100ms" {
					s.Commit.Every = 100 * time.Millisecond
				}
			})
		})
	}
}

// BenchmarkLookup reads one of 100,000 keys, which the driver's process holds or, over the in-memory
// network, a worker.
func BenchmarkLookup(b *testing.B) {
	for workers, name := range []string{"here", "on_a_worker"} {
		b.Run(name, func(b *testing.B) {
			input := streamtest.NewInput[int]("in")
			j := startJob(b, workers, func(job *dstream.Job) { discard(dstream.RunningCountByValue(input.Stream(job)).Named("counts")) })
			input.Add(numbers(100_000)...)
			j.step()
			state, err := driver.StateOf[int, int64](j.driver, "counts")
			require.NoError(b, err)
			for key := 0; b.Loop(); key = (key + 7919) % 100_000 {
				if n, _, err := state.Get(b.Context(), key); n != 1 {
					b.Fatal(n, err)
				}
			}
		})
	}
}
