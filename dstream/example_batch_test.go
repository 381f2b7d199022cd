package dstream_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/rdd"
	"github.com/weirstream/weir/streamtest"
)

type (
	texts = dstream.DStream[string]
	ints  = dstream.DStream[int]
	item  = dstream.Pair[string, int]
	items = dstream.DStream[item]
)

var basket = []item{{Key: "tea", Value: 1}, {Key: "jam", Value: 2}, {Key: "tea", Value: 3}}

// withPrices runs an operator of two streams on a batch of the basket and one of prices.
func withPrices[U any](f func(left, right items) dstream.DStream[U]) {
	left, right, out := streamtest.NewInput[item]("basket"), streamtest.NewInput[item]("prices"), streamtest.NewOutput[U]("out")
	job := streamtest.Start(nil, func(job *dstream.Job) error {
		out.Capture(f(left.Stream(job), right.Stream(job)))
		return nil
	})
	defer job.Close()
	left.Add(basket...)
	right.Add(dstream.KV("tea", 40), dstream.KV("oil", 90))
	job.Step()
	for _, row := range out.Rows() {
		fmt.Println(row)
	}
}

func ExampleMap() {
	fmt.Println(streamtest.Apply(func(s texts) texts {
		return dstream.Map(s, strings.ToUpper)
	}, []string{"a", "b"}))
	// Output: [[A B]]
}

func ExampleFlatMap() {
	fmt.Println(streamtest.Apply(func(s texts) texts {
		return dstream.FlatMap(s, strings.Fields)
	}, []string{"a b", "", "c"}))
	// Output: [[a b c]]
}

func ExampleFlatMapInto() {
	fmt.Println(streamtest.Apply(func(s texts) texts {
		return dstream.FlatMapInto(s, func(dst []string, line string) []string {
			return slices.AppendSeq(dst, strings.FieldsSeq(line))
		})
	}, []string{"a b", "c"}))
	// Output: [[a b c]]
}

func ExampleFilter() {
	fmt.Println(streamtest.Apply(func(s ints) ints {
		return dstream.Filter(s, func(n int) bool { return n > 1 })
	}, []int{1, 2, 3}))
	// Output: [[2 3]]
}

func ExampleKeyBy() {
	fmt.Println(streamtest.Apply(func(s texts) dstream.DStream[dstream.Pair[int, string]] {
		return dstream.KeyBy(s, func(word string) int { return len(word) })
	}, []string{"to", "the"}))
	// Output: [[(2, to) (3, the)]]
}

func ExampleMapValues() {
	fmt.Println(streamtest.Apply(func(s items) items {
		return dstream.MapValues(s, func(n int) int { return 10 * n })
	}, basket))
	// Output: [[(tea, 10) (jam, 20) (tea, 30)]]
}

func ExampleFlatMapValues() {
	fmt.Println(streamtest.Apply(func(s dstream.DStream[dstream.Pair[int, string]]) dstream.DStream[dstream.Pair[int, string]] {
		return dstream.FlatMapValues(s, strings.Fields)
	}, []dstream.Pair[int, string]{dstream.KV(7, "a b")}))
	// Output: [[(7, a) (7, b)]]
}

func ExampleMapPartitions() {
	fmt.Println(streamtest.Apply(func(s ints) ints {
		return dstream.MapPartitions(s, func(rows iter.Seq[int]) iter.Seq[int] {
			return slices.Values(slices.Sorted(rows))
		})
	}, []int{3, 1, 2}))
	// Output: [[1 2 3]]
}

func ExampleMapRecords() {
	fmt.Println(streamtest.Apply(func(s items) items {
		return dstream.MapRecords[item](s, func(record arrow.Record) (arrow.Record, error) {
			return record.NewSlice(1, record.NumRows()), nil
		})
	}, basket))
	// Output: [[(jam, 2) (tea, 3)]]
}

func ExampleGlom() {
	fmt.Println(streamtest.Apply(func(s ints) dstream.DStream[[]int] {
		return dstream.Glom(s)
	}, []int{1, 2, 3}))
	// Output: [[[1 2 3]]]
}

func ExampleUnion() {
	fmt.Println(streamtest.Apply(func(s texts) texts {
		return dstream.Union(s, dstream.Map(s, strings.ToUpper))
	}, []string{"a"}))
	// Output: [[A a]]
}

func ExampleRepartition() {
	fmt.Println(streamtest.Apply(func(s ints) dstream.DStream[int64] {
		return dstream.Count(dstream.Glom(dstream.Repartition(s, 3))) // a row for each partition
	}, []int{1, 2, 3, 4}))
	// Output: [[3]]
}

func ExampleCache() {
	fmt.Println(streamtest.Apply(func(s texts) texts {
		return dstream.Cache(dstream.Map(s, strings.ToUpper)) // a failure further on does not repeat the Map
	}, []string{"a", "b"}))
	// Output: [[A B]]
}

func ExampleCount() {
	fmt.Println(streamtest.Apply(func(s texts) dstream.DStream[int64] {
		return dstream.Count(s)
	}, []string{"a", "b"}))
	// Output: [[2]]
}

func ExampleReduce() {
	fmt.Println(streamtest.Apply(func(s ints) ints {
		return dstream.Reduce(s, dstream.Sum)
	}, []int{1, 2, 3}))
	// Output: [[6]]
}

func ExampleCountByValue() {
	fmt.Println(streamtest.Apply(func(s texts) dstream.DStream[dstream.Pair[string, int64]] {
		return dstream.CountByValue(s)
	}, []string{"a", "b", "a"}))
	// Output: [[(a, 2) (b, 1)]]
}

func ExampleReduceByKey() {
	fmt.Println(streamtest.Apply(func(s items) items {
		return dstream.ReduceByKey(s, dstream.Sum)
	}, basket))
	// Output: [[(tea, 4) (jam, 2)]]
}

func ExampleGroupByKey() {
	fmt.Println(streamtest.Apply(func(s items) dstream.DStream[dstream.Pair[string, []int]] {
		return dstream.GroupByKey(s)
	}, basket))
	// Output: [[(tea, [1 3]) (jam, [2])]]
}

func ExampleCombineByKey() {
	fmt.Println(streamtest.Apply(func(s items) dstream.DStream[dstream.Pair[string, float64]] {
		type tally struct{ Sum, Count int }
		tallies := dstream.CombineByKey(s,
			func(n int) tally { return tally{n, 1} },
			func(t tally, n int) tally { return tally{t.Sum + n, t.Count + 1} },
			func(a, b tally) tally { return tally{a.Sum + b.Sum, a.Count + b.Count} })
		return dstream.MapValues(tallies, func(t tally) float64 { return float64(t.Sum) / float64(t.Count) })
	}, basket))
	// Output: [[(tea, 2) (jam, 2)]]
}

func ExampleTryMap() {
	fmt.Println(streamtest.Apply(func(s texts) ints {
		return dstream.TryMap(s, func(_ context.Context, text string) (int, error) { return strconv.Atoi(text) })
	}, []string{"1", "20"}))
	// Output: [[1 20]]
}

func ExampleTryFlatMap() {
	fmt.Println(streamtest.Apply(func(s texts) texts {
		return dstream.TryFlatMap(s, func(_ context.Context, quoted string) ([]string, error) {
			text, err := strconv.Unquote(quoted)
			return strings.Fields(text), err
		})
	}, []string{`"a b"`}))
	// Output: [[a b]]
}

func ExampleMapAsync() {
	fmt.Println(streamtest.Apply(func(s ints) texts {
		return dstream.MapAsync(s, dstream.AsyncSpec{Concurrency: 8}, func(_ context.Context, code int) (string, error) {
			return http.StatusText(code), nil // a real one asks a service, until the context ends
		})
	}, []int{200, 410}))
	// Output: [[OK Gone]]
}

func ExampleMapAsyncWith() {
	fmt.Println(streamtest.Apply(func(s texts) texts {
		client := dstream.Client[*strings.Replacer]{
			Open: func(context.Context) (*strings.Replacer, error) { return strings.NewReplacer("tea", "thé"), nil },
			Close: func(*strings.Replacer) error {
				fmt.Println("closed")
				return nil
			},
		}
		return dstream.MapAsyncWith(s, client, dstream.AsyncSpec{}, func(_ context.Context, translator *strings.Replacer, text string) (string, error) {
			return translator.Replace(text), nil
		})
	}, []string{"tea"}))
	// Output:
	// closed
	// [[thé]]
}

func ExampleTransform() {
	fmt.Println(streamtest.Apply(func(s ints) ints {
		return dstream.Transform(s, func(batch rdd.RDD[int]) rdd.RDD[int] {
			return rdd.Top(rdd.Distinct(batch), 2, cmp.Compare)
		})
	}, []int{1, 9, 9, 5}))
	// Output: [[9 5]]
}

func ExampleWindow() {
	fmt.Println(streamtest.Apply(func(s texts) texts {
		return dstream.Window(s, 3*time.Second, 2*time.Second)
	}, []string{"a"}, []string{"b"}, []string{"a"}, nil))
	// Output: [[] [a b] [] [b a]]
}

func ExampleCountByWindow() {
	fmt.Println(streamtest.Apply(func(s texts) dstream.DStream[int64] {
		return dstream.CountByWindow(s, 2*time.Second, time.Second)
	}, []string{"a"}, []string{"b"}, []string{"a"}, nil))
	// Output: [[1] [2] [2] [1]]
}

func ExampleCountByValueAndWindow() {
	fmt.Println(streamtest.Apply(func(s texts) dstream.DStream[dstream.Pair[string, int64]] {
		return dstream.CountByValueAndWindow(s, 4*time.Second, 4*time.Second)
	}, []string{"a"}, []string{"b"}, []string{"a"}, nil))
	// Output: [[] [] [] [(a, 2) (b, 1)]]
}

func ExampleReduceByWindow() {
	fmt.Println(streamtest.Apply(func(s texts) texts {
		return dstream.ReduceByWindow(s, func(a, b string) string { return a + b }, 3*time.Second, time.Second)
	}, []string{"a"}, []string{"b"}, []string{"a"}, nil))
	// Output: [[a] [ab] [aba] [ba]]
}

func ExampleGroupByKeyAndWindow() {
	fmt.Println(streamtest.Apply(func(s items) dstream.DStream[dstream.Pair[string, []int]] {
		return dstream.GroupByKeyAndWindow(s, 2*time.Second, time.Second)
	}, []item{{Key: "tea", Value: 1}}, []item{{Key: "tea", Value: 2}}, nil, nil))
	// Output: [[(tea, [1])] [(tea, [1 2])] [(tea, [2])] []]
}

func ExampleReduceByKeyAndWindow() {
	fmt.Println(streamtest.Apply(func(s items) items {
		return dstream.ReduceByKeyAndWindow(s, dstream.Sum, 2*time.Second, time.Second)
	}, []item{{Key: "tea", Value: 1}}, []item{{Key: "tea", Value: 2}}, nil, nil))
	// Output: [[(tea, 1)] [(tea, 3)] [(tea, 2)] []]
}

func ExampleInverse() {
	fmt.Println(streamtest.Apply(func(s items) items {
		minus := func(total, oldest int) int { return total - oldest }
		return dstream.ReduceByKeyAndWindow(s, dstream.Sum, 2*time.Second, time.Second, dstream.Inverse(minus))
	}, []item{{Key: "tea", Value: 1}}, []item{{Key: "tea", Value: 2}}, nil, nil))
	// Output: [[(tea, 1)] [(tea, 3)] [(tea, 2)] []]
}

func ExampleInverseKeepingKeys() {
	fmt.Println(streamtest.Apply(func(s items) items {
		minus := func(total, oldest int) int { return total - oldest }
		return dstream.ReduceByKeyAndWindow(s, dstream.Sum, 2*time.Second, time.Second, dstream.InverseKeepingKeys(minus))
	}, []item{{Key: "tea", Value: 1}}, []item{{Key: "tea", Value: 2}}, nil, nil))
	// Output: [[(tea, 1)] [(tea, 3)] [(tea, 2)] [(tea, 0)]]
}

func ExampleKeepIf() {
	fmt.Println(streamtest.Apply(func(s items) items {
		return dstream.ReduceByKeyAndWindow(s, dstream.Sum, 2*time.Second, time.Second, dstream.KeepIf(func(total int) bool { return total > 2 }))
	}, []item{{Key: "tea", Value: 1}}, []item{{Key: "tea", Value: 2}}, nil, nil))
	// Output: [[] [(tea, 3)] [] []]
}

func ExampleUpdateStateByKey() {
	fmt.Println(streamtest.Apply(func(s items) items {
		// Stock gains each delivery, and loses one in a batch without any.
		return dstream.UpdateStateByKey(s, func(_ string, deliveries []int, stock int, _ bool) (int, bool) {
			if len(deliveries) == 0 {
				stock--
			}
			for _, n := range deliveries {
				stock += n
			}
			return stock, stock > 0
		}, dstream.KV("jam", 2))
	}, []item{{Key: "tea", Value: 1}}, []item{{Key: "tea", Value: 2}}, nil, nil))
	// Output: [[(jam, 1) (tea, 1)] [(tea, 3)] [(tea, 2)] [(tea, 1)]]
}

func ExampleRunningReduceByKey() {
	fmt.Println(streamtest.Apply(func(s items) items {
		return dstream.RunningReduceByKey(s, dstream.Sum)
	}, []item{{Key: "tea", Value: 1}}, []item{{Key: "tea", Value: 2}}, nil, nil))
	// Output: [[(tea, 1)] [(tea, 3)] [] []]
}

func ExampleRunningCountByValue() {
	fmt.Println(streamtest.Apply(func(s texts) dstream.DStream[dstream.Pair[string, int64]] {
		return dstream.RunningCountByValue(s)
	}, []string{"a"}, []string{"b"}, []string{"a"}, nil))
	// Output: [[(a, 1)] [(b, 1)] [(a, 2)] []]
}

func ExampleDStream_OnError() {
	fmt.Println(streamtest.Apply(func(s texts) ints {
		parse := func(_ context.Context, text string) (int, error) { return strconv.Atoi(text) }
		return dstream.TryMap(s, parse).OnError(dstream.SetAside)
	}, []string{"1", "two", "3"}))
	// Output: [[1 3]]
}

func ExampleBatchTime() {
	fmt.Println(streamtest.Apply(func(s texts) dstream.DStream[int64] {
		return dstream.TryMap(s, func(ctx context.Context, _ string) (int64, error) { return dstream.BatchTime(ctx).Unix(), nil })
	}, []string{"a"}, []string{"b"}, []string{"a"}, nil))
	// Output: [[1] [2] [3] []]
}

func ExampleCogroup() {
	withPrices(dstream.Cogroup[string, int, int])
	// Unordered output:
	// (tea, {Left:[1 3] Right:[40]})
	// (jam, {Left:[2] Right:[]})
	// (oil, {Left:[] Right:[90]})
}

func ExampleJoin() {
	withPrices(dstream.Join[string, int, int])
	// Unordered output:
	// (tea, {Left:1 Right:40})
	// (tea, {Left:3 Right:40})
}

func ExampleLeftOuterJoin() {
	withPrices(dstream.LeftOuterJoin[string, int, int])
	// Unordered output:
	// (tea, {Left:1 Right:40})
	// (tea, {Left:3 Right:40})
	// (jam, {Left:2 Right:none})
}

func ExampleRightOuterJoin() {
	withPrices(dstream.RightOuterJoin[string, int, int])
	// Unordered output:
	// (tea, {Left:1 Right:40})
	// (tea, {Left:3 Right:40})
	// (oil, {Left:none Right:90})
}

func ExampleFullOuterJoin() {
	withPrices(dstream.FullOuterJoin[string, int, int])
	// Unordered output:
	// (tea, {Left:1 Right:40})
	// (tea, {Left:3 Right:40})
	// (jam, {Left:2 Right:none})
	// (oil, {Left:none Right:90})
}

func ExampleTransformWith() {
	withPrices(func(basket, prices items) items { return dstream.TransformWith(basket, prices, rdd.SubtractByKey) })
	// Output: (jam, 2)
}
