package sketch_test

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/sketch"
	"github.com/weirstream/weir/streamtest"
)

type visit struct {
	User   int64
	Millis float64
}

type stats struct {
	Latency sketch.Quantiles
	Users   sketch.Distinct
}

func (s stats) add(v visit) stats {
	s.Latency.Add(v.Millis)
	s.Users.AddInt(v.User)
	return s
}

func (s stats) merge(other stats) stats {
	s.Latency.Merge(other.Latency)
	s.Users.Merge(other.Users)
	return s
}

func summarize(visits dstream.DStream[dstream.Pair[string, visit]]) dstream.DStream[dstream.Pair[string, stats]] {
	first := func(v visit) stats { return stats{}.add(v) }
	perBatch := dstream.CombineByKey(visits, first, stats.add, stats.merge)
	return dstream.ReduceByKeyAndWindow(perBatch, stats.merge, 3*time.Second, time.Second)
}

func Example() {
	windows := streamtest.Apply(summarize,
		[]dstream.Pair[string, visit]{dstream.KV("/", visit{1, 10}), dstream.KV("/", visit{2, 20})},
		[]dstream.Pair[string, visit]{dstream.KV("/", visit{1, 900})})
	page := windows[1][0].Value
	fmt.Printf("%d users, median %.0f ms\n", page.Users.Count(), page.Latency.At(0.5))
	// Output: 2 users, median 20 ms
}

func TestSketchesSurviveShufflesWindowsAndCrashes(t *testing.T) {
	const perBatch = 10_000
	in, out := streamtest.NewInput[dstream.Pair[string, visit]]("in"), streamtest.NewOutput[dstream.Pair[string, stats]]("out")
	job := streamtest.Start(t, func(job *dstream.Job) error {
		out.Capture(summarize(in.Stream(job)))
		return nil
	}, streamtest.Partitions(2), streamtest.Executors(2))
	for i := range 6 * perBatch {
		in.Add(dstream.KV("/", visit{int64(i / 2), float64(i)}))
		if (i+1)%perBatch == 0 {
			job.Step()
		}
		if i == 4*perBatch {
			job.Crash()
		}
	}
	for i, rows := range out.Batches() {
		from, to, got := max(i-2, 0)*perBatch, (i+1)*perBatch, rows[0].Value
		require.EqualValues(t, to-from, got.Latency.Count())
		require.InEpsilon(t, (from+to)/2, got.Latency.At(0.5), 0.011)
		require.InEpsilon(t, (to-from)/2, got.Users.Count(), 0.03)
	}
}

func TestZeroValuesAreEmpty(t *testing.T) {
	rows := streamtest.Apply(dstream.Cache[stats], []stats{stats{}.merge(stats{})})
	require.True(t, math.IsNaN(rows[0][0].Latency.At(0.5)))
	text, err := json.Marshal(rows[0][0])
	require.NoError(t, err)
	require.JSONEq(t, `{"Latency": {"count": 0}, "Users": 0}`, string(text))
}

func TestMergeSharesNothingWithItsArgument(t *testing.T) {
	one := stats{}.add(visit{1, 1})
	both := stats{}.merge(one).add(visit{2, 2})
	both.Users.Add("2")
	require.Equal(t, []int64{1, 1, 2, 2}, []int64{one.Users.Count(), one.Latency.Count(), both.Users.Count(), both.Latency.Count()})
}

func TestQuantilesTakeAnyFloat(t *testing.T) {
	var q, decoded sketch.Quantiles
	for _, value := range []float64{math.Inf(-1), -5, 0, math.NaN(), 5, math.Inf(1)} {
		q.Add(value)
	}
	data, err := q.MarshalBinary()
	require.NoError(t, err)
	require.NoError(t, decoded.UnmarshalBinary(data))
	require.EqualValues(t, 5, decoded.Count())
	require.InEpsilon(t, -5, decoded.At(0.25), 0.01)
	require.Zero(t, decoded.At(0.5))
	require.Greater(t, decoded.At(1), 1e300)
	require.True(t, math.IsNaN(decoded.At(2)))
}
