package dstream_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/rdd"
	"github.com/weirstream/weir/streamtest"
)

// upTo returns 0 to n-1.
func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// several is rows enough for many vectors.
const several = 10_000

// failOnce fails the first task that reaches the row, after the rows before it have passed.
func failOnce(s ints, row int) ints {
	var failed atomic.Bool
	return dstream.TryMap(s, func(_ context.Context, n int) (int, error) {
		if n >= row && !failed.Swap(true) {
			return 0, dstream.Transient(errors.New("hiccup"))
		}
		return n, nil
	})
}

func TestOperatorsKeepTheOrderOfAPartition(t *testing.T) {
	for name, operator := range map[string]func(ints) ints{
		"Map": func(s ints) ints { return dstream.Map(s, func(n int) int { return n }) },
		"MapPartitions": func(s ints) ints {
			return dstream.MapPartitions(s, func(rows iter.Seq[int]) iter.Seq[int] { return rows })
		},
		"MapRecords": func(s ints) ints {
			return dstream.MapRecords[int](s, func(r arrow.Record) (arrow.Record, error) { return r, nil })
		},
		"Glom":   func(s ints) ints { return dstream.FlatMap(dstream.Glom(s), slices.Clone) },
		"Cache":  dstream.Cache[int],
		"Window": func(s ints) ints { return dstream.Window(s, time.Second, time.Second) },
		"GroupByKey": func(s ints) ints {
			groups := dstream.GroupByKey(dstream.KeyBy(s, func(int) bool { return true }))
			return dstream.FlatMap(groups, func(p dstream.Pair[bool, []int]) []int { return p.Value })
		},
	} {
		require.Equal(t, upTo(several), newBed(t, operator).feed(upTo(several)...), name)
	}
}

func TestMapPartitionsMayStopEarly(t *testing.T) {
	b := newBed(t, func(s ints) ints {
		return dstream.MapPartitions(s, func(rows iter.Seq[int]) iter.Seq[int] {
			return func(yield func(int) bool) { rows(func(n int) bool { return n < 3 && yield(n) }) }
		})
	})
	require.Equal(t, []int{0, 1, 2}, b.feed(upTo(several)...))
}

func TestRepartitionDealsRowsEvenly(t *testing.T) {
	b := newBed(t, func(s ints) ints {
		return dstream.Map(dstream.Glom(dstream.Repartition(s, 4)), func(rows []int) int { return len(rows) })
	})
	require.Equal(t, []int{25, 25, 25, 25}, b.feed(upTo(100)...))
}

func TestSortByAndTopSeeAllPartitions(t *testing.T) {
	shuffled, sorted := rand.New(rand.NewPCG(1, 1)).Perm(several), upTo(several)
	transform := func(f func(rdd.RDD[int]) rdd.RDD[int]) []int {
		return newBed(t, func(s ints) ints { return dstream.Transform(s, f) }, streamtest.Partitions(3)).feed(shuffled...)
	}
	require.Equal(t, sorted, transform(func(r rdd.RDD[int]) rdd.RDD[int] { return rdd.SortBy(r, cmp.Compare) }))
	slices.Reverse(sorted)
	for _, k := range []int{1, 100, 2 * several} {
		require.Equal(t, sorted[:min(k, several)], transform(func(r rdd.RDD[int]) rdd.RDD[int] { return rdd.Top(r, k, cmp.Compare) }))
	}
}

func TestSampleRepeatsInARetryAndNotInTheNextBatch(t *testing.T) {
	sample := func(s ints) ints {
		return dstream.Transform(s, func(r rdd.RDD[int]) rdd.RDD[int] { return rdd.Sample(r, 0.5, 7) })
	}
	calm, retried := newBed(t, sample), newBed(t, func(s ints) ints { return failOnce(sample(s), several/2) })
	first := calm.feed(upTo(several)...)
	require.Equal(t, first, retried.feed(upTo(several)...))
	require.NotEqual(t, first, calm.feed(upTo(several)...))
}

func TestRowsAreComputedOnce(t *testing.T) {
	for name, use := range map[string]func(ints) ints{
		"used twice":         func(s ints) ints { return dstream.Union(s, dstream.Repartition(s, 2)) },
		"retried past Cache": func(s ints) ints { return failOnce(dstream.Cache(s), 5) },
	} {
		calls := 0
		b := newBed(t, func(s ints) ints {
			return use(dstream.Map(s, func(n int) int {
				calls++
				return n
			}))
		})
		require.Subset(t, b.feed(upTo(10)...), upTo(10), name)
		require.Equal(t, 10, calls, name)
	}
}

func TestReduceDoesNotChangeRowsThatOthersSee(t *testing.T) {
	b := newBed(t, func(s dstream.DStream[[]int]) dstream.DStream[[]int] {
		return dstream.Union(s, dstream.Reduce(s, func(a, b []int) []int {
			a[0] += b[0]
			return a
		}))
	})
	require.ElementsMatch(t, [][]int{{1}, {2}, {3}}, b.feed([]int{1}, []int{2}))
}

func TestStaticRDDJoinsAStreamOfAnySlide(t *testing.T) {
	b := newBed(t, func(s items) items {
		return dstream.Transform(dstream.Window(s, 2*time.Second, 2*time.Second), func(r rdd.RDD[item]) rdd.RDD[item] {
			prices := rdd.ReduceByKey(rdd.Parallelize([]item{{Key: "jam", Value: 4}, {Key: "jam", Value: 6}}), dstream.Sum)
			return rdd.MapValues(rdd.Join(prices, r), func(j rdd.Joined[int, int]) int { return j.Left * j.Right })
		})
	}, streamtest.Executors(2))
	for range 2 {
		require.Nil(t, b.feed(basket...))
		require.Equal(t, []item{{Key: "jam", Value: 20}}, b.feed())
		b.Crash()
	}
}

func TestMistakesAreRefusedWithTheUsersLine(t *testing.T) {
	type hidden struct{ secret int }
	static := func(rdd.RDD[int]) rdd.RDD[int] { return rdd.Parallelize([]int{1}) }
	for want, mistake := range map[string]func(ints){
		`Repartition at %s: .*secret`:               func(s ints) { dstream.Repartition(dstream.Map(s, func(n int) hidden { return hidden{n} }), 2) },
		`GroupByKey at %s: .*chan`:                  func(s ints) { dstream.GroupByKey(dstream.KeyBy(s, func(int) chan int { return nil })) },
		`CountByValue at %s: .*\*int`:               func(s ints) { dstream.CountByValue(dstream.Map(s, func(n int) *int { return &n })) },
		`Repartition at %s: 0 partitions`:           func(s ints) { dstream.Repartition(s, 0) },
		`Count at %s: its input is a zero value`:    func(ints) { dstream.Count(ints{}) },
		`Window at %s: .*must both be positive`:     func(s ints) { dstream.Window(s, time.Second, 0) },
		`CountByWindow at %s: .*with a unit`:        func(s ints) { dstream.CountByWindow(s, 30, 10) },
		`Window at %s: .*slide it less often`:       func(s ints) { dstream.Window(s, 24*time.Hour, time.Millisecond) },
		`Union at %s: .*different slides`:           func(s ints) { dstream.Union(s, dstream.Window(s, time.Hour, time.Minute)) },
		`Transform at %s: .*not made from a stream`: func(s ints) { dstream.Transform(s, static) },
		`Top at %s: .*give 1 or more`:               func(s ints) { rdd.Top(rdd.RDD[int](s), 0, cmp.Compare) },
		`Sample at %s: .*give 0 to 1`:               func(s ints) { rdd.Sample(rdd.RDD[int](s), 50, 0) },
		`MapAsync at %s: .*negative`:                func(s ints) { dstream.MapAsync[int, int](s, dstream.AsyncSpec{Attempts: -1}, nil) },
	} {
		var err error
		newBed(t, func(s ints) ints {
			mistake(s)
			return s
		}, streamtest.Catch(&err))
		require.Error(t, err, want)
		require.Regexp(t, fmt.Sprintf(want, `dstream/batchwise_test.go:\d+`), err.Error())
	}
}

func TestMapRecordsNamesAMissingColumn(t *testing.T) {
	var err error
	newBed(t, func(s ints) items {
		return dstream.MapRecords[item](s, func(r arrow.Record) (arrow.Record, error) { return r, nil })
	}, streamtest.Catch(&err)).feed(1)
	require.ErrorContains(t, err, `no column "Key"`)
}

func divideByZero(n int) int { return n / len(upTo(0)) }

func TestPanicIsReportedWithItsOperatorAndStack(t *testing.T) {
	for op, operator := range map[string]func(ints) ints{
		"Map":    func(s ints) ints { return dstream.Map(s, divideByZero) },
		"Reduce": func(s ints) ints { return dstream.Reduce(s, func(a, _ int) int { return divideByZero(a) }) },
		"MapPartitions": func(s ints) ints {
			return dstream.MapPartitions(s, func(iter.Seq[int]) iter.Seq[int] { return slices.Values([]int{divideByZero(1)}) })
		},
		"MapAsync": func(s ints) ints {
			return dstream.MapAsync(s, dstream.AsyncSpec{}, func(_ context.Context, n int) (int, error) { return divideByZero(n), nil })
		},
	} {
		var err error
		b := newBed(t, operator, streamtest.Executors(1), streamtest.Catch(&err))
		require.Empty(t, b.feed(1, 2))
		require.Error(t, err, op)
		require.Regexp(t, op+` at dstream/batchwise_test.go:\d+ failed in batch 1, partition 0: panic: .*divide by zero`, err.Error())
		require.ErrorContains(t, err, "divideByZero")
	}
}
