package dstream_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/rdd"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/streamtest"
)

// BenchmarkBatchOperators times whole batches, commit included, on all cores. A batch has ten rows for
// each key, and a window spans ten batches.
func BenchmarkBatchOperators(b *testing.B) {
	type counts = dstream.DStream[int64]
	const window, slide = 10 * time.Second, time.Second
	type reading = dstream.Pair[int64, int64]
	type readings = dstream.DStream[reading]
	byValue := func(a, b reading) int { return cmp.Compare(a.Value, b.Value) }
	pass := func(_ context.Context, r reading) (reading, error) { return r, nil }
	transform := func(f func(rdd.RDD[reading]) rdd.RDD[reading]) func(readings) counts {
		return func(s readings) counts { return dstream.Count(dstream.Transform(s, f)) }
	}
	for _, family := range []struct {
		name     string
		operator func(readings) counts
	}{
		{"Count", dstream.Count[reading]},
		{"Map", func(s readings) counts { return dstream.Count(dstream.MapValues(s, triple)) }},
		{"TryMap", func(s readings) counts { return dstream.Count(dstream.TryMap(s, pass).OnError(dstream.SetAside)) }},
		{"MapAsync", func(s readings) counts { return dstream.Count(dstream.MapAsync(s, dstream.AsyncSpec{}, pass)) }},
		{"MapPartitions", func(s readings) counts {
			return dstream.Count(dstream.MapPartitions(s, func(rows iter.Seq[reading]) iter.Seq[reading] { return rows }))
		}},
		{"Repartition", func(s readings) counts { return dstream.Count(dstream.Repartition(s, 4)) }},
		{"ReduceByKey", func(s readings) counts { return dstream.Count(dstream.ReduceByKey(s, dstream.Sum)) }},
		{"GroupByKey", func(s readings) counts { return dstream.Count(dstream.GroupByKey(s)) }},
		{"Join", func(s readings) counts {
			return dstream.Count(dstream.LeftOuterJoin(s, dstream.ReduceByKey(s, dstream.Sum)))
		}},
		{"SortBy", transform(func(r rdd.RDD[reading]) rdd.RDD[reading] { return rdd.SortBy(r, byValue) })},
		{"Top", transform(func(r rdd.RDD[reading]) rdd.RDD[reading] { return rdd.Top(r, 10, byValue) })},
		{"Window", func(s readings) counts { return dstream.Count(dstream.Window(s, 2*slide, slide)) }},
		{"ReduceByKeyAndWindow", func(s readings) counts {
			return dstream.Count(dstream.ReduceByKeyAndWindow(s, dstream.Sum, window, slide))
		}},
		{"InverseWindow", func(s readings) counts {
			return dstream.Count(dstream.ReduceByKeyAndWindow(s, dstream.Sum, window, slide, dstream.Inverse(func(a, b int64) int64 { return a - b })))
		}},
		{"UpdateStateByKey", func(s readings) counts {
			return dstream.Count(dstream.UpdateStateByKey(s, func(_ int64, values []int64, total int64, _ bool) (int64, bool) {
				return total + sumOf(values), true
			}))
		}},
	} {
		for _, rows := range []int{1000, 10_000_000} {
			b.Run(fmt.Sprintf("%s/%d", family.name, rows), func(b *testing.B) { benchmarkBatches(b, rows, family.operator) })
		}
	}
}

func benchmarkBatches(b *testing.B, rows int, operator func(dstream.DStream[dstream.Pair[int64, int64]]) dstream.DStream[int64]) {
	generate := func(i int64) dstream.Pair[int64, int64] {
		random := uint64(i) * 0x9e3779b97f4a7c15 >> 32
		return dstream.KV(int64(random*uint64(rows/10)>>32), int64(random))
	}
	read, out := streamtest.NewOutput[int64]("read"), streamtest.NewOutput[int64]("out")
	job := streamtest.Start(b, func(job *dstream.Job) error {
		in := dstream.Read(job, receivers.Generate("rows", generate, receivers.Rate(float64(rows))))
		read.Capture(dstream.Count(in))
		out.Capture(operator(in))
		return nil
	}, streamtest.Partitions(runtime.GOMAXPROCS(0)), streamtest.Settings(func(s *driver.Settings) { s.Batch.MaxBytes = 1 << 30 }))
	job.Step() // the generator starts its clock
	before := sumOf(read.Rows())
	for b.Loop() {
		job.Step()
	}
	require.EqualValues(b, b.N*rows, sumOf(read.Rows())-before)
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
}
