package stateful_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/streamtest"
)

type notes = dstream.Keyed[string, int64, string]

func process(spec dstream.ProcessSpec, onRow func(*notes, int64) error, onTimer func(*notes, dstream.Timer) error) func(pairs) dstream.DStream[string] {
	return func(s pairs) dstream.DStream[string] { return dstream.ProcessByKey(s, spec, onRow, onTimer) }
}

func announce(k *notes, timer dstream.Timer) error {
	k.Emit(timer.Name)
	return nil
}

func addUp(key string, v int64, state *dstream.State[int64]) pair {
	sum, _ := state.Get()
	if state.TimingOut() {
		return dstream.KV(key+" timed out", sum)
	}
	state.Set(sum + v)
	return dstream.KV(key, sum+v)
}

func TestTimersFireOnceAfterARestartUnlessCancelledOrMoved(t *testing.T) {
	b := start(t, strict, process(dstream.ProcessSpec{}, func(k *notes, _ int64) error {
		k.SetClockTimer("clock", k.Now().Add(5*time.Second))
		k.SetTimer("event", k.Time().Add(time.Minute))
		k.SetClockTimer("cancelled", k.Now())
		k.CancelTimer("cancelled")
		k.SetClockTimer("moved", k.Now())
		k.SetTimer("moved", k.Time().Add(time.Second))
		return nil
	}, announce))
	b.feed(ticks(0)...)
	b.Crash()
	b.Advance(4 * time.Second)
	require.Empty(t, b.out.Rows())
	b.Step()
	require.Equal(t, []string{"clock"}, b.out.Last())
	b.Crash()
	b.Finish()
	require.Equal(t, []string{"clock", "moved", "event"}, b.out.Rows())
	require.Zero(t, b.keys.Load())
}

func TestOrderedRowsAndTimersMergeByTime(t *testing.T) {
	b := start(t, dstream.MaxDelay(time.Minute), process(dstream.ProcessSpec{Ordered: true}, func(k *notes, v int64) error {
		k.Emit(strconv.Itoa(int(v)))
		if v == 1 {
			k.SetTimer("c", at(20))
			k.SetTimer("b", at(20))
			k.SetTimer("a", at(20))
		}
		return nil
	}, func(k *notes, timer dstream.Timer) error {
		k.CancelTimer("b")
		return announce(k, timer)
	}))
	b.feed(event{"k", 4, 30}, event{"k", 2, 20})
	b.Crash()
	b.feed(event{"k", 3, 20}, event{"k", 1, 10})
	b.Finish()
	require.Equal(t, []string{"1", "a", "c", "2", "3", "4"}, b.out.Rows())
}

func TestATimerThatSetsItselfAgainLetsTheJobFinish(t *testing.T) {
	again := func(k *notes) error {
		k.SetTimer("beat", k.Time().Add(time.Minute))
		return nil
	}
	b := start(t, strict, process(dstream.ProcessSpec{Ordered: true}, func(k *notes, _ int64) error { return again(k) },
		func(k *notes, timer dstream.Timer) error { return errors.Join(announce(k, timer), again(k)) }))
	b.in.Add(ticks(0, 150)...)
	b.Finish()
	require.Len(t, b.out.Rows(), 3)
}

func TestAFailedCallLeavesNoTrace(t *testing.T) {
	type lists = dstream.Keyed[string, map[int64]bool, int]
	b := start(t, strict, func(s pairs) dstream.DStream[int] {
		return dstream.ProcessByKey(s, dstream.ProcessSpec{}, func(k *lists, v int64) error {
			seen, ok := k.Get()
			if !ok {
				seen = map[int64]bool{}
			}
			seen[v] = true
			k.Set(seen)
			k.Emit(len(seen))
			if v < 0 {
				k.SetClockTimer("never", k.Now())
				if v == -1 {
					panic("minus one")
				}
				return errors.New("negative")
			}
			return nil
		}, func(k *lists, _ dstream.Timer) error { k.Emit(-1); return nil })
	}, streamtest.Settings(func(s *driver.Settings) { s.OnError = "set-aside" }))
	b.feed(event{"k", 1, 0}, event{"k", -1, 0}, event{"k", -2, 0}, event{"new", -2, 0}, event{"k", 2, 0})
	require.Equal(t, []int{1, 2}, b.out.Rows())
	require.Len(t, b.DeadLetters(), 3)
	require.EqualValues(t, 1, b.keys.Load())
}

func TestAnEmittedRowIsNotChangedByLaterCalls(t *testing.T) {
	b := start(t, strict, func(s pairs) dstream.DStream[[]int64] {
		sums, _ := dstream.MapWithState(s, dstream.StateSpec[string, []int64]{Initial: []dstream.Pair[string, []int64]{{Key: "k", Value: []int64{10}}}},
			func(_ string, v int64, state *dstream.State[[]int64]) []int64 {
				sum, _ := state.Get()
				sum[0] += v
				return sum
			})
		return sums
	})
	b.feed(ticks(0, 0)...)
	require.Equal(t, [][]int64{{11}, {12}}, b.out.Rows())
}

func TestInitialStateTimesOutInTheFirstBatchAfterItsDeadlineAndStaysGone(t *testing.T) {
	snapshots := streamtest.NewOutput[pair]("snapshots")
	b := start(t, strict, func(s pairs) pairs {
		spec := dstream.StateSpec[string, int64]{Initial: []pair{{Key: "old", Value: 7}, {Key: "k", Value: 10}}, Timeout: 3 * time.Second}
		sums, all := dstream.MapWithState(s, spec, addUp)
		snapshots.Capture(all)
		return sums
	}, streamtest.Partitions(2))
	b.Step()
	b.feed(ticks(0)...)
	require.ElementsMatch(t, []pair{{Key: "old", Value: 7}, {Key: "k", Value: 11}}, snapshots.Last())
	for range 4 {
		b.Crash()
		b.Step()
	}
	require.Equal(t, [][]pair{{}, {{Key: "k", Value: 11}}, {}, {{Key: "old timed out", Value: 7}}, {{Key: "k timed out", Value: 11}}, {}}, b.out.Batches())
	require.Empty(t, snapshots.Last())
}

func levelsOff[U any](t *testing.T, name string, operators func(s, other pairs) dstream.DStream[U]) {
	t.Run(name, func(t *testing.T) {
		b, early := startTwo(t, strict, operators), int64(0)
		for sec := range int64(60) {
			e := event{strconv.Itoa(int(sec)), 1, sec}
			b.other.Add(e)
			b.feed(e)
			if sec < 20 {
				early = max(early, b.keys.Load())
			}
			require.LessOrEqual(t, b.keys.Load(), early+8) // joins have a few entries for each group in use
		}
		require.Positive(t, early)
	})
}

func TestStateLevelsOffUnderEverNewKeys(t *testing.T) {
	const bound = 4 * time.Second
	for name, w := range map[string]dstream.Windows{
		"tumbling": dstream.Tumbling(bound), "sliding": dstream.Sliding(bound, time.Second),
		"updates": dstream.Sliding(bound, time.Second).Updates(), "sessions": dstream.Sessions(bound),
	} {
		levelsOff(t, name, func(s, _ pairs) dstream.DStream[result] { return sumBy(w)(s) })
	}
	for name, prepare := range map[string]func(pairs) pairs{"event time": func(s pairs) pairs { return s }, "batch time": untimed} {
		levelsOff(t, "deduplication in "+name, func(s, _ pairs) pairs {
			return dstream.Deduplicate(prepare(s), bound, func(p pair) string { return p.Key })
		})
		levelsOff(t, "latest in "+name, func(s, other pairs) pairs {
			return mixed(dstream.JoinLatest(prepare(s), other, bound), some, itself)
		})
		levelsOff(t, "process in "+name, func(s, _ pairs) dstream.DStream[string] {
			spec := dstream.ProcessSpec{TTL: bound, Ordered: name == "event time"}
			return process(spec, func(k *notes, v int64) error { k.Set(v); return nil }, nil)(s)
		})
	}
	levelsOff(t, "join", func(s, other pairs) pairs {
		return mixed(dstream.FullOuterJoinWithin(s, other, bound, bound), itself, itself)
	})
	levelsOff(t, "running join", func(s, other pairs) pairs { return mixed(dstream.RunningJoin(s, other, bound), some, some) })
}
