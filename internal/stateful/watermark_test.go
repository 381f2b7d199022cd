package stateful_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/config"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/streamtest"
)

func rowsPerStep(n int64) streamtest.Option {
	return streamtest.Settings(func(s *driver.Settings) {
		s.Operators = map[string]config.Operator{"in": {MaxPartitionRate: n}}
	})
}

// minutes returns the results of one key that has perMinute rows in each of n minutes.
func minutes(n, perMinute int64) (results []result) {
	for i := range n {
		results = append(results, final("k", 60*i, 60*(i+1), perMinute))
	}
	return results
}

func TestAnIdlePartitionStallsWindowsOnlyUntilItsTimeout(t *testing.T) {
	b := start(t, strict.IdleAfter(5*time.Second), sumBy(minute))
	b.in.AddTo("silent")
	for step := range int64(5 + 2) {
		require.Empty(t, b.out.Rows())
		for _, partition := range []string{"a", "b", "c"} {
			b.in.AddTo(partition, ticks(step*15)...)
		}
		b.Step()
	}
	require.Equal(t, minutes(1, 12), b.out.Rows())
}

func TestASourceThatNeverSpeaksDoesNotStallAJoin(t *testing.T) {
	b := startTwo(t, strict.IdleAfter(5*time.Second), func(orders, payments pairs) pairs {
		return dstream.UnmatchedWithin(orders, payments, 0, time.Minute)
	})
	for step := range int64(5 + 2) {
		require.Empty(t, b.out.Rows())
		b.feed(event{"k", step, step * 15})
	}
	require.Equal(t, []pair{{Key: "k", Value: 0}}, b.out.Rows())
}

func TestAPartitionWithUnreadRowsIsNeverIdle(t *testing.T) {
	b := start(t, strict.IdleAfter(time.Second).MaxDrift(time.Minute), sumBy(minute), rowsPerStep(20))
	b.in.AddTo("dense", ticks(span(0, 600, 1)...)...)
	b.in.AddTo("sparse", ticks(span(0, 600, 10)...)...)
	for range 10 {
		b.Step()
	}
	require.Less(t, len(b.out.Rows()), 5, "the backlog should be unread still")
	for range 40 {
		b.Advance(time.Minute) // as if a sink had blocked the job
	}
	b.Finish()
	require.Equal(t, minutes(10, 66), b.out.Rows())
	require.Zero(t, b.late.Load())
}

func TestImpossibleTimesAreSetAsideAndChangeNoResult(t *testing.T) {
	const year = 365 * day
	zero := secOf(time.Time{})
	for _, sec := range []int64{2 * hour, day, 79 * year, 5000 * year, zero, -500 * year} {
		b := start(t, strict, sumBy(minute), streamtest.Clock(at(600)))
		b.feed(ticks(0, 30, sec)...)
		b.Crash()
		b.feed(ticks(sec, 60, 90)...)
		b.feed(ticks(120, 150)...)
		b.Finish()
		require.Equal(t, minutes(3, 2), b.out.Rows())
		require.Len(t, b.DeadLetters(), 2)
		require.Contains(t, b.DeadLetters()[0].Error, "the event time")
		require.Contains(t, string(b.DeadLetters()[0].Raw), fmt.Sprint(sec))
	}
}

func TestTheWatermarkNeverPassesTheClock(t *testing.T) {
	b := start(t, strict, sumBy(minute), streamtest.Clock(at(0)))
	b.feed(ticks(span(1800, 1830, 1)...)...)
	b.Step()
	b.feed(ticks(3)...)
	b.Finish()
	require.Equal(t, []result{final("k", 0, 60, 1), final("k", 1800, 1860, 30)}, b.out.Rows())
}

func TestAnOutlierInAReplayMakesNoRowLate(t *testing.T) {
	honest := ticks(span(0, 300, 10)...)
	for _, ahead := range []int64{2 * hour, day, 365 * day} {
		for _, place := range []int{0, 1, 14, 29} {
			for _, batch := range []int{1, 5, 15} {
				b := start(t, strict, sumBy(minute))
				for events := range slices.Chunk(slices.Insert(slices.Clone(honest), place, event{"odd", 1, ahead}), batch) {
					b.feed(events...)
					if events[len(events)-1].Key == "odd" {
						b.Restart()
					}
				}
				b.Step()
				require.Equal(t, minutes(4, 6), b.out.Rows(), "%d ahead at %d in batches of %d", ahead, place, batch)
				b.Finish()
				require.ElementsMatch(t, append(minutes(5, 6), final("odd", ahead, ahead+60, 1)), b.out.Rows())
			}
		}
	}
}

func TestARealLeapInTimeIsBelieved(t *testing.T) {
	b := start(t, strict, sumBy(minute))
	b.feed(ticks(0, 1, 3*hour)...)
	b.Step()
	require.Empty(t, b.out.Rows())
	b.Advance(time.Minute) // hours are believed when nothing follows
	b.Step()
	require.Len(t, b.out.Rows(), 1)

	b.feed(ticks(3 * day)...)
	b.Advance(time.Minute)
	b.Crash()
	b.Step()
	require.Len(t, b.out.Rows(), 1)
	b.feed(ticks(3*day + 60)...) // days take a second row
	b.Step()
	require.Len(t, b.out.Rows(), 3)
}

func TestUnevenPartitionsReplayAsTheyRanLive(t *testing.T) {
	b := start(t, strict, sumBy(dstream.Tumbling(5*time.Minute)), rowsPerStep(100))
	b.in.AddTo("dense", ticks(span(0, day, 3)...)...)
	b.in.AddTo("sparse", ticks(span(0, day, 300)...)...)
	var want []result
	for _, sec := range span(0, day, 300) {
		b.Step()
		require.LessOrEqual(t, b.keys.Load(), int64(120), "one batch of the sparse partition covers 100 windows")
		want = append(want, final("k", sec, sec+300, 101))
	}
	for range 10 {
		b.Step()
	}
	b.Finish()
	require.Equal(t, want, b.out.Rows())
	require.Zero(t, b.late.Load())
}

func TestSourcesThatMeetStayAligned(t *testing.T) {
	caps := streamtest.Settings(func(s *driver.Settings) {
		s.Operators = map[string]config.Operator{"in": {MaxPartitionRate: 60}, "other": {MaxPartitionRate: 60}}
	})
	b := startTwo(t, strict, func(s, other pairs) dstream.DStream[result] { return sumBy(minute)(dstream.Union(s, other)) }, caps)
	b.in.Add(ticks(span(0, 4*hour, 4)...)...)
	b.other.Add(ticks(span(0, 4*hour, 60)...)...)
	for range 70 {
		b.Step()
		require.LessOrEqual(t, b.keys.Load(), int64(150))
	}
	b.Finish()
	require.Equal(t, minutes(240, 16), b.out.Rows())
}

func TestABacklogOfFilesHasNoLateRowsInAnyOrder(t *testing.T) {
	dir := t.TempDir()
	for i, hours := range []int64{2, 0, 3, 1} {
		var lines []byte
		for _, e := range ticks(span(hours*hour, (hours+1)*hour, 20)...) {
			line, err := json.Marshal(e)
			require.NoError(t, err)
			lines = append(append(lines, line...), '\n')
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".jsonl")), lines, 0o600))
	}
	for _, bytes := range []config.Size{1000, 7000, 1 << 20} {
		settings := driver.Defaults()
		settings.Checkpoint, settings.UI, settings.Finish, settings.Batch.MaxBytes = t.TempDir(), "off", true, bytes
		var got []result
		require.NoError(t, driver.Run(t.Context(), "backlog", settings, struct{}{}, func(job *dstream.Job, _ struct{}) error {
			events := dstream.WithEventTime(dstream.Read(job, receivers.Files(dir, formats.JSON[event]())), strict, event.time)
			sumBy(minute)(dstream.Map(events, event.pair)).ForeachRDD(func(_ context.Context, batch dstream.Batch[result]) error {
				got = append(got, batch.Collect()...)
				return nil
			})
			return nil
		}))
		require.Equal(t, minutes(240, 3), got)
	}
}

func TestTheLastWindowClosesOnceAfterARestart(t *testing.T) {
	t.Run("by idle advance", func(t *testing.T) {
		b := start(t, strict.AdvanceWhenIdle(), sumBy(minute))
		b.feed(ticks(10)...)
		b.Crash()
		for range 12 {
			b.Advance(10 * time.Second)
		}
		require.Equal(t, minutes(1, 1), b.out.Rows())
		b.Finish()
		require.Equal(t, minutes(1, 1), b.out.Rows())
	})
	t.Run("by finishing", func(t *testing.T) {
		b := start(t, strict, sumBy(minute))
		b.feed(ticks(10)...)
		b.Crash()
		b.Advance(time.Hour)
		b.Drain()
		require.Empty(t, b.out.Rows())
		b.Finish()
		require.Equal(t, minutes(1, 1), b.out.Rows())
	})
}

func TestEveryRowIsOnTimeLateOrADeadLetter(t *testing.T) {
	late := streamtest.NewOutput[pair]("late")
	b := start(t, strict, func(s pairs) dstream.DStream[result] {
		sums := sumBy(minute)(s)
		late.Capture(dstream.LateRows(s, sums))
		return sums
	})
	b.feed(event{"k", 1, 10}, event{"k", 2, 90})
	b.Step()
	b.feed(event{"k", 4, 59}, event{"k", 8, 60}, event{"k", 16, 100 * 365 * day}) // 60 is behind, but its window is open
	b.Finish()
	require.Equal(t, []result{final("k", 0, 60, 1), final("k", 60, 120, 10)}, b.out.Rows())
	require.Equal(t, []pair{{Key: "k", Value: 4}}, late.Rows())
	require.EqualValues(t, 1, b.late.Load())
	require.Len(t, b.DeadLetters(), 1)
}

func TestEqualTimesInDifferentBatchesAreAllKept(t *testing.T) {
	b := start(t, strict, sumBy(dstream.Sessions(time.Second)))
	for range 5 {
		b.feed(ticks(60)...)
	}
	b.Finish()
	require.Equal(t, []result{final("k", 60, 61, 5)}, b.out.Rows())
}

func TestAFailingTimestampFunctionFollowsTheErrorPolicy(t *testing.T) {
	in, out := streamtest.NewInput[event]("in"), streamtest.NewOutput[result]("out")
	job := streamtest.Start(t, func(job *dstream.Job) error {
		events := dstream.WithEventTime(in.Stream(job), strict, func(e event) time.Time { return at(60 / e.Sec) })
		out.Capture(sumBy(minute)(dstream.Map(events, event.pair)))
		return nil
	}, streamtest.Settings(func(s *driver.Settings) { s.OnError = "set-aside" }))
	in.Add(ticks(2, 0, 0, 3)...)
	job.Finish()
	require.Equal(t, minutes(1, 2), out.Rows())
	require.Len(t, job.DeadLetters(), 2)
}
