package stateful_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/receivers"
)

type (
	number  = dstream.Pair[int64, int64]
	numbers = dstream.DStream[number]
)

// measure runs whole jobs, checkpoint included, over 10,000 rows for each second of event time. As with
// bids at an auction, about 1,000 keys are active at a time, and each gets about 16 rows.
func measure[U any](b *testing.B, name string, operators func(numbers) dstream.DStream[U]) {
	for _, rows := range []int64{1000, 10_000_000} {
		b.Run(fmt.Sprintf("%s/rows=%d", name, rows), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				settings := driver.Defaults()
				settings.Checkpoint, settings.UI, settings.Finish = b.TempDir(), "off", true
				require.NoError(b, driver.Run(b.Context(), "bench", settings, struct{}{}, func(job *dstream.Job, _ struct{}) error {
					s := dstream.Read(job, receivers.Generate("rows", bid, receivers.Limit(rows)))
					s = dstream.WithEventTime(s, dstream.MaxDelay(4*time.Second), func(n number) time.Time { return time.UnixMicro(100 * n.Value) })
					operators(s).ForeachPartition(discard)
					return nil
				}))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(rows), "ns/row")
		})
	}
}

func bid(i int64) number { return dstream.KV(i/16+int64(uint64(i)*0x9e3779b97f4a7c15>>54), i) }

func discard[T any](context.Context, dstream.Token, iter.Seq[T]) error { return nil }

// split gives one row in 16 to the left side of a join, and the others to the right.
func split(s numbers) (left, right numbers) {
	return dstream.Filter(s, func(n number) bool { return n.Value%16 == 0 }), dstream.Filter(s, func(n number) bool { return n.Value%16 != 0 })
}

func BenchmarkWindows(b *testing.B) {
	count := func(name string, w dstream.Windows) {
		measure(b, name, func(s numbers) dstream.DStream[dstream.Windowed[int64, int64]] { return dstream.CountPerWindow(s, w) })
	}
	count("tumbling", dstream.Tumbling(10*time.Second))
	count("updates", dstream.Tumbling(10*time.Second).Updates())
	count("sliding", dstream.Sliding(10*time.Second, 2*time.Second))
	count("sessions", dstream.Sessions(10*time.Second))
	measure(b, "top", func(s numbers) dstream.DStream[dstream.Windowed[int64, []int64]] {
		return dstream.TopPerWindow(s, dstream.Tumbling(10*time.Second), 3, cmp.Compare)
	})
}

func BenchmarkJoins(b *testing.B) {
	type joined[R any] = dstream.DStream[dstream.Pair[int64, dstream.Joined[int64, R]]]
	measure(b, "within", func(s numbers) joined[int64] {
		left, right := split(s)
		return dstream.JoinWithin(left, right, 0, 10*time.Second)
	})
	measure(b, "unmatched", func(s numbers) numbers {
		left, right := split(s)
		return dstream.UnmatchedWithin(left, right, 0, 10*time.Second)
	})
	measure(b, "running", func(s numbers) joined[int64] {
		left, right := split(s)
		return dstream.RunningJoin(left, right, dstream.Forever)
	})
	measure(b, "one-key", func(s numbers) joined[int64] {
		left, right := split(s)
		hot := dstream.Map(right, func(n number) number { return dstream.KV(int64(-1), n.Value) })
		return dstream.RunningJoin(left, hot, dstream.Forever)
	})
	measure(b, "latest", func(s numbers) joined[maybe] {
		updates, rows := split(s)
		return dstream.JoinLatest(rows, updates, time.Minute)
	})
}

func BenchmarkKeyedState(b *testing.B) {
	measure(b, "deduplicate", func(s numbers) numbers {
		return dstream.Deduplicate(s, 10*time.Second, func(n number) int64 { return n.Key })
	})
	measure(b, "map", func(s numbers) dstream.DStream[int64] {
		sums, _ := dstream.MapWithState(s, dstream.StateSpec[int64, int64]{}, func(_, v int64, state *dstream.State[int64]) int64 {
			sum, _ := state.Get()
			state.Set(sum + v)
			return sum
		})
		return sums
	})
	type keyed = dstream.Keyed[int64, int64, int64]
	for name, spec := range map[string]dstream.ProcessSpec{"timers": {}, "ordered": {Ordered: true}} {
		measure(b, name, func(s numbers) dstream.DStream[int64] {
			return dstream.ProcessByKey(s, spec, func(k *keyed, v int64) error {
				k.Set(v)
				k.SetTimer("idle", k.Time().Add(10*time.Second))
				return nil
			}, func(k *keyed, _ dstream.Timer) error {
				k.Emit(k.Key())
				k.Remove()
				return nil
			})
		})
	}
}
