package receivers

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weirstream/weir/dstream"
)

type indexes []int64

func (x *indexes) Emit(rows []int64) error {
	*x = append(*x, rows...)
	return nil
}

func (*indexes) Reject(dstream.DeadLetter) error { return nil }

func indexGenerator(options ...GeneratorOption) *generator[int64] {
	return newGenerator("g", func(i int64) int64 { return i }, options...)
}

func generateBatch(t *testing.T, g *generator[int64], at *dstream.Positions[int64], limits dstream.Limits) (rows indexes, ended bool) {
	offer, err := g.Plan(t.Context(), at, limits)
	require.NoError(t, err)
	for _, split := range offer.Splits {
		require.NoError(t, g.Read(t.Context(), split.Range, &rows))
	}
	return rows, offer.Ended
}

func TestGeneratorGivesEachIndexOnceWhateverTheLimitsAndRestarts(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		count := rapid.Int64Range(0, 50_000).Draw(rt, "count")
		var at dstream.Positions[int64]
		var all indexes
		for ended := false; !ended; {
			g := indexGenerator(Limit(count), Partitions(rapid.IntRange(1, 5).Draw(rt, "partitions")))
			limits := dstream.Limits{
				Bytes: 1 << 30, Rows: rapid.Int64Range(5000, 50_000).Draw(rt, "rows"), Tasks: rapid.IntRange(1, 4).Draw(rt, "tasks"),
			}
			var rows indexes
			rows, ended = generateBatch(t, g, &at, limits)
			require.LessOrEqual(rt, int64(len(rows)), limits.Rows)
			all = append(all, rows...)
		}
		slices.Sort(all)
		require.EqualValues(rt, count, len(all))
		for i, index := range all {
			if index != int64(i) {
				rt.Fatalf("index %d is in place %d", index, i)
			}
		}
	})
}

func TestGeneratorKeepsItsRateAndOwesNothingForDowntime(t *testing.T) {
	var at dstream.Positions[int64]
	limits := dstream.Limits{Bytes: 1 << 30, Now: time.Unix(1, 0)}
	for _, want := range []indexes{{0, 1, 2}, {3, 4, 5}} {
		g := indexGenerator(Rate(2))
		rows, _ := generateBatch(t, g, &at, limits)
		require.Empty(t, rows)
		limits.Now = limits.Now.Add(1500 * time.Millisecond)
		rows, ended := generateBatch(t, g, &at, limits)
		require.Equal(t, want, rows)
		require.False(t, ended)
		limits.Now = limits.Now.Add(time.Hour)
	}
}

func TestAnEndlessGeneratorEndsWhenDrained(t *testing.T) {
	var at dstream.Positions[int64]
	g, limits := indexGenerator(Partitions(3)), dstream.Limits{Bytes: 1 << 30, PartitionRows: 200, Now: time.Unix(1, 0)}
	offer, err := g.Plan(t.Context(), &at, limits)
	require.NoError(t, err)
	require.Equal(t, map[string]int64{"0": 0, "1": 0, "2": 0}, offer.Lag)
	limits.Draining = true
	for _, want := range []int{600, 400} {
		rows, ended := generateBatch(t, g, &at, limits)
		require.Len(t, rows, want)
		require.Equal(t, want == 400, ended)
	}
}
