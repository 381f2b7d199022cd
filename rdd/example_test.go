package rdd_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/rdd"
	"github.com/weirstream/weir/streamtest"
)

// show runs f on one batch, as dstream.Transform does in a job, and prints the result.
func show[T, U any](f func(rdd.RDD[T]) rdd.RDD[U], batch ...T) {
	fmt.Println(streamtest.Apply(func(s dstream.DStream[T]) dstream.DStream[U] { return dstream.Transform(s, f) }, batch)[0])
}

type (
	words = rdd.RDD[string]
	ints  = rdd.RDD[int]
	pair  = rdd.Pair[string, int]
	pairs = rdd.RDD[pair]
)

var (
	orders = []pair{{Key: "tea", Value: 1}, {Key: "jam", Value: 2}, {Key: "tea", Value: 3}}
	prices = []pair{{Key: "tea", Value: 40}, {Key: "oil", Value: 90}}
)

// withPrices runs an operator of two inputs on a batch of orders and the static prices.
func withPrices[U any](f func(left, right pairs) rdd.RDD[U]) {
	show(func(r pairs) rdd.RDD[U] { return f(r, rdd.Parallelize(prices)) }, orders...)
}

func ExampleMap() {
	show(func(r words) words {
		return rdd.Map(r, strings.ToUpper)
	}, "a", "b")
	// Output: [A B]
}

func ExampleFlatMap() {
	show(func(r words) words {
		return rdd.FlatMap(r, strings.Fields)
	}, "a b", "", "c")
	// Output: [a b c]
}

func ExampleFlatMapInto() {
	show(func(r words) words {
		return rdd.FlatMapInto(r, func(dst []string, line string) []string {
			return slices.AppendSeq(dst, strings.FieldsSeq(line))
		})
	}, "a b", "c")
	// Output: [a b c]
}

func ExampleFilter() {
	show(func(r ints) ints {
		return rdd.Filter(r, func(n int) bool { return n > 1 })
	}, 1, 2, 3)
	// Output: [2 3]
}

func ExampleKeyBy() {
	show(func(r words) rdd.RDD[rdd.Pair[int, string]] {
		return rdd.KeyBy(r, func(word string) int { return len(word) })
	}, "to", "the")
	// Output: [(2, to) (3, the)]
}

func ExampleMapValues() {
	show(func(r pairs) pairs {
		return rdd.MapValues(r, func(n int) int { return 10 * n })
	}, orders...)
	// Output: [(tea, 10) (jam, 20) (tea, 30)]
}

func ExampleFlatMapValues() {
	show(func(r rdd.RDD[rdd.Pair[int, string]]) rdd.RDD[rdd.Pair[int, string]] {
		return rdd.FlatMapValues(r, strings.Fields)
	}, rdd.KV(7, "a b"))
	// Output: [(7, a) (7, b)]
}

func ExampleMapPartitions() {
	show(func(r ints) ints {
		return rdd.MapPartitions(r, func(rows iter.Seq[int]) iter.Seq[int] {
			return slices.Values(slices.Sorted(rows))
		})
	}, 3, 1, 2)
	// Output: [1 2 3]
}

func ExampleMapRecords() {
	show(func(r pairs) pairs {
		return rdd.MapRecords[pair](r, func(record arrow.Record) (arrow.Record, error) {
			return record.NewSlice(1, record.NumRows()), nil
		})
	}, orders...)
	// Output: [(jam, 2) (tea, 3)]
}

func ExampleGlom() {
	show(func(r ints) rdd.RDD[[]int] {
		return rdd.Glom(r)
	}, 1, 2, 3)
	// Output: [[1 2 3]]
}

func ExampleUnion() {
	show(func(r words) words {
		return rdd.Union(r, rdd.Map(r, strings.ToUpper))
	}, "a")
	// Output: [A a]
}

func ExampleRepartition() {
	show(func(r ints) rdd.RDD[int64] {
		return rdd.Count(rdd.Glom(rdd.Repartition(r, 3))) // a row for each partition
	}, 1, 2, 3, 4)
	// Output: [3]
}

func ExampleCache() {
	show(func(r words) words {
		return rdd.Cache(rdd.Map(r, strings.ToUpper)) // a failure further on does not repeat the Map
	}, "a", "b")
	// Output: [A B]
}

func ExampleCount() {
	show(func(r words) rdd.RDD[int64] {
		return rdd.Count(r)
	}, "a", "b")
	// Output: [2]
}

func ExampleReduce() {
	show(func(r ints) ints {
		return rdd.Reduce(r, dstream.Sum)
	}, 1, 2, 3)
	// Output: [6]
}

func ExampleCountByValue() {
	show(func(r words) rdd.RDD[rdd.Pair[string, int64]] {
		return rdd.CountByValue(r)
	}, "a", "b", "a")
	// Output: [(a, 2) (b, 1)]
}

func ExampleReduceByKey() {
	show(func(r pairs) pairs {
		return rdd.ReduceByKey(r, dstream.Sum)
	}, orders...)
	// Output: [(tea, 4) (jam, 2)]
}

func ExampleGroupByKey() {
	show(func(r pairs) rdd.RDD[rdd.Pair[string, []int]] {
		return rdd.GroupByKey(r)
	}, orders...)
	// Output: [(tea, [1 3]) (jam, [2])]
}

func ExampleCombineByKey() {
	show(func(r pairs) rdd.RDD[rdd.Pair[string, float64]] {
		type tally struct{ Sum, Count int }
		tallies := rdd.CombineByKey(r,
			func(n int) tally { return tally{n, 1} },
			func(t tally, n int) tally { return tally{t.Sum + n, t.Count + 1} },
			func(a, b tally) tally { return tally{a.Sum + b.Sum, a.Count + b.Count} })
		return rdd.MapValues(tallies, func(t tally) float64 { return float64(t.Sum) / float64(t.Count) })
	}, orders...)
	// Output: [(tea, 2) (jam, 2)]
}

func ExampleTryMap() {
	show(func(r words) ints {
		return rdd.TryMap(r, func(_ context.Context, text string) (int, error) { return strconv.Atoi(text) })
	}, "1", "20")
	// Output: [1 20]
}

func ExampleTryFlatMap() {
	show(func(r words) words {
		return rdd.TryFlatMap(r, func(_ context.Context, quoted string) ([]string, error) {
			text, err := strconv.Unquote(quoted)
			return strings.Fields(text), err
		})
	}, `"a b"`)
	// Output: [a b]
}

func ExampleMapAsync() {
	show(func(r ints) words {
		return rdd.MapAsync(r, rdd.AsyncSpec{Concurrency: 8}, func(_ context.Context, code int) (string, error) {
			return http.StatusText(code), nil // a real one asks a service, until the context ends
		})
	}, 200, 410)
	// Output: [OK Gone]
}

func ExampleMapAsyncWith() {
	show(func(r words) words {
		client := rdd.Client[*strings.Replacer]{
			Open: func(context.Context) (*strings.Replacer, error) { return strings.NewReplacer("tea", "thé"), nil },
			Close: func(*strings.Replacer) error {
				fmt.Println("closed")
				return nil
			},
		}
		return rdd.MapAsyncWith(r, client, rdd.AsyncSpec{}, func(_ context.Context, translator *strings.Replacer, text string) (string, error) {
			return translator.Replace(text), nil
		})
	}, "tea")
	// Output:
	// closed
	// [thé]
}

func ExampleDistinct() {
	show(func(r ints) ints {
		return rdd.Distinct(r)
	}, 1, 2, 1)
	// Output: [1 2]
}

func ExampleSortBy() {
	show(func(r words) words {
		return rdd.SortBy(r, strings.Compare)
	}, "c", "a", "b")
	// Output: [a b c]
}

func ExampleTop() {
	show(func(r ints) ints {
		return rdd.Top(r, 2, cmp.Compare)
	}, 3, 9, 1, 7)
	// Output: [9 7]
}

func ExampleSample() {
	show(func(r ints) rdd.RDD[bool] {
		kept := rdd.Count(rdd.Sample(r, 0.1, 42))
		return rdd.Map(kept, func(n int64) bool { return 900 < n && n < 1100 })
	}, make([]int, 10_000)...)
	// Output: [true]
}

func ExampleSubtract() {
	show(func(r words) words {
		return rdd.Subtract(r, rdd.Parallelize([]string{"the", "a"}))
	}, "the", "weir", "weir")
	// Output: [weir weir]
}

func ExampleParallelize() {
	show(func(r ints) ints {
		return rdd.SortBy(rdd.Union(r, rdd.Parallelize([]int{0})), cmp.Compare)
	}, 1, 2)
	// Output: [0 1 2]
}

func ExampleCogroup() {
	withPrices(rdd.Cogroup[string, int, int])
	// Output: [(tea, {Left:[1 3] Right:[40]}) (jam, {Left:[2] Right:[]}) (oil, {Left:[] Right:[90]})]
}

func ExampleJoin() {
	withPrices(rdd.Join[string, int, int])
	// Output: [(tea, {Left:1 Right:40}) (tea, {Left:3 Right:40})]
}

func ExampleLeftOuterJoin() {
	withPrices(rdd.LeftOuterJoin[string, int, int])
	// Output: [(tea, {Left:1 Right:40}) (tea, {Left:3 Right:40}) (jam, {Left:2 Right:none})]
}

func ExampleRightOuterJoin() {
	withPrices(rdd.RightOuterJoin[string, int, int])
	// Output: [(tea, {Left:1 Right:40}) (tea, {Left:3 Right:40}) (oil, {Left:none Right:90})]
}

func ExampleFullOuterJoin() {
	withPrices(rdd.FullOuterJoin[string, int, int])
	// Output: [(tea, {Left:1 Right:40}) (tea, {Left:3 Right:40}) (jam, {Left:2 Right:none}) (oil, {Left:none Right:90})]
}

func ExampleSubtractByKey() {
	withPrices(rdd.SubtractByKey[string, int, int])
	// Output: [(jam, 2)]
}
