package stateful_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/streamtest"
)

func TestDeduplicationComparesARowWithEveryOneKept(t *testing.T) {
	b := start(t, dstream.MaxDelay(time.Hour), func(s pairs) dstream.DStream[point] {
		return withTimes(dstream.Deduplicate(s, 10*time.Second, func(p pair) string { return p.Key }))
	})
	b.feed(ticks(100, 110, 111, 0, 50)...)
	b.Crash()
	b.feed(ticks(90, 10, 45, 121, 25, 30)...)
	var kept []time.Duration
	for _, p := range b.out.Rows() {
		kept = append(kept, p.At/time.Second)
	}
	require.Equal(t, []time.Duration{100, 111, 0, 50, 25}, kept)
}

func TestFilteredRowsKeepTheirEventTimes(t *testing.T) {
	b := start(t, dstream.MaxDelay(time.Hour), func(s pairs) dstream.DStream[point] {
		return withTimes(dstream.Filter(s, func(p pair) bool { return p.Key == "kept" }))
	})
	b.feed(event{"other", 1, 10}, event{"kept", 2, 20}, event{"other", 3, 30}, event{"kept", 4, 40})
	var times []time.Duration
	for _, p := range b.out.Rows() {
		times = append(times, p.At/time.Second)
	}
	require.Equal(t, []time.Duration{20, 40}, times)
}

func TestARunningJoinPairsRowsWithinTheirTTL(t *testing.T) {
	for ttl, want := range map[time.Duration][]int64{2 * time.Second: {103, 104}, dstream.Forever: {103, 104, 105}} {
		b := startTwo(t, strict, func(s, other pairs) dstream.DStream[int64] {
			return dstream.Map(mixed(dstream.RunningJoin(s, other, ttl), some, some), func(p pair) int64 { return p.Value })
		})
		b.other.Add(event{"k", 2, 0})
		b.feed(event{"k", 1, day})
		b.Crash()
		b.Step()
		for _, v := range []int64{3, 4} {
			b.other.Add(event{"k", v, 0}, event{"stranger", v, 0})
			b.Step()
		}
		require.Equal(t, want, b.out.Rows())
	}
}

func TestALateUpdateStillCountsFromThenOn(t *testing.T) {
	b := startTwo(t, strict, func(s, prices pairs) pairs {
		return dstream.MapValues(dstream.JoinLatest(s, prices, dstream.Forever), func(j dstream.Joined[int64, maybe]) int64 { return j.Right.Value })
	})
	b.other.Add(event{"k", 5, 10}, event{"x", 0, 100})
	b.feed(ticks(10, 100)...)
	b.Step()
	b.other.Add(event{"k", 6, 20}, event{"k", 4, 5})
	b.Finish()
	require.Equal(t, []pair{{Key: "k", Value: 5}, {Key: "k", Value: 6}}, b.out.Rows())
}

func TestSlidingWindowsMergeAFewTimesForEachResult(t *testing.T) {
	merges := 0
	b := start(t, strict, func(s pairs) dstream.DStream[result] {
		return dstream.ReducePerWindow(s, dstream.Sliding(1000*time.Second, time.Second), func(a, b int64) int64 { merges++; return a + b })
	})
	for from := int64(0); from < 3000; from += 100 {
		b.feed(ticks(span(from, from+100, 1)...)...)
	}
	b.Finish()
	require.Len(t, b.out.Rows(), 3999)
	require.Equal(t, final("k", 1500, 2500, 1000), b.out.Rows()[2499])
	require.Less(t, merges, 3*3999)
}

func TestTopMergesPartitionsAndPanes(t *testing.T) {
	b := start(t, strict, func(s pairs) dstream.DStream[[]int64] {
		top := dstream.TopPerWindow(s, dstream.Sliding(2*time.Minute, time.Minute), 2, cmp.Compare)
		return dstream.Map(top, func(r dstream.Windowed[string, []int64]) []int64 { return r.Value })
	}, streamtest.Partitions(3))
	b.feed(event{"k", 3, 0}, event{"k", 9, 1}, event{"k", 1, 2}, event{"k", 4, 3})
	b.feed(event{"k", 5, 60}, event{"k", 5, 61}, event{"k", 2, 62})
	b.Finish()
	require.Equal(t, [][]int64{{9, 4}, {9, 5}, {5, 5}}, b.out.Rows())
}

func TestWindowsBefore1970AreAligned(t *testing.T) {
	const long = -60 * 365 * day
	b := start(t, strict, sumBy(dstream.Sliding(2*time.Minute, time.Minute)))
	b.feed(ticks(long + 1)...)
	b.Finish()
	require.Equal(t, []result{final("k", long-60, long+60, 1), final("k", long, long+120, 1)}, b.out.Rows())
}

func TestMistakesAreRefusedWithTheirCure(t *testing.T) {
	restamp := func(s pairs) { dstream.WithEventTime(s, strict, func(pair) time.Time { return origin }) }
	for want, mistake := range map[string]func(s, other pairs){
		"call WithEventTime":         func(s, _ pairs) { sumBy(minute)(untimed(s)) },
		"have no event times":        func(s, other pairs) { dstream.JoinWithin(s, untimed(other), 0, 0) },
		"has event time already":     func(s, _ pairs) { restamp(s) },
		"not straight from a source": func(s, _ pairs) { restamp(dstream.Repartition(s, 2)) },
		"make them with Tumbling":    func(s, _ pairs) { sumBy(dstream.Windows{})(s) },
		"give the length first":      func(pairs, pairs) { dstream.Sliding(time.Second, time.Minute) },
		"lengthen the slide":         func(pairs, pairs) { dstream.Sliding(time.Hour, time.Millisecond) },
		"window length 0s is out of": func(pairs, pairs) { dstream.Tumbling(0) },
		"before plus after -1ns":     func(s, other pairs) { dstream.JoinWithin(s, other, 0, -1) },
		"TTL 0s is out of range":     func(s, other pairs) { dstream.RunningJoin(s, other, 0) },
		"pass that operator's input": func(s, other pairs) { dstream.LateRows(other, sumBy(minute)(s)) },
		"takes every row":            func(s, _ pairs) { dstream.LateRows(s, withTimes(s)) },
		"have an offset":             func(pairs, pairs) { dstream.Sessions(time.Minute).Offset(1) },
	} {
		var err error
		startTwo(t, strict, func(s, other pairs) pairs { mistake(s, other); return s }, streamtest.Catch(&err))
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "_test.go:")
	}
}

func TestATimerThatCannotBeSetFailsTheCall(t *testing.T) {
	set := func(when time.Time) func(*notes, int64) error {
		return func(k *notes, _ int64) error { k.SetTimer("t", when); return nil }
	}
	var spec dstream.ProcessSpec
	for want, operator := range map[string]func(pairs) dstream.DStream[string]{
		"function for timers is nil": process(spec, set(origin), nil),
		"outside the years":          process(spec, set(time.Time{}), announce),
		"could loop for ever":        process(spec, set(origin), func(k *notes, _ dstream.Timer) error { return set(origin)(k, 0) }),
		"which the stream lacks":     func(s pairs) dstream.DStream[string] { return process(spec, set(origin), announce)(untimed(s)) },
	} {
		var err error
		b := start(t, strict, operator, streamtest.Catch(&err))
		b.feed(ticks(0, 1)...)
		b.Step()
		require.ErrorContains(t, err, want)
	}
}
