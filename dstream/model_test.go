package dstream_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/streamtest"
)

// Property tests repeat unless -rapid.seed is given; 0 is a random seed.
var _ = flag.Set("rapid.seed", "1")

// model computes a program naively: each batch of each step from scratch, in one goroutine.
func (p program) model() [][]kv {
	streams := map[string][][]kv{}
	for name, batches := range p.Inputs {
		streams[name] = mapRows(batches, orEmpty)
	}
	var result [][]kv
	for _, step := range p.Steps {
		result = step.model(operands(step, streams))
		streams[step.Out] = result
	}
	return sortedBatches(result)
}

func orEmpty(rows []kv) []kv { return append([]kv{}, rows...) }

func (step instruction) model(in [][][]kv) [][]kv {
	out, state := make([][]kv, len(in[0])), map[string]int64{}
	for _, row := range step.Initial {
		state[row.Key] = row.Value
	}
	for i, rows := range in[0] {
		others := mapRows(in[1:], func(batches [][]kv) []kv { return batches[i] })
		switch {
		case rows == nil || step.Window > 0 && (i+1)%step.Slide != 0:
			continue
		case step.Window > 0:
			rows = step.modelWindow(slices.Concat(in[0][max(i+1-step.Window, 0):i+1]...), slices.Concat(in[0][:i+1]...))
		case step.Op == "union":
			rows = slices.Concat(rows, slices.Concat(others...))
		case len(in) == 2:
			rows = step.modelJoin(rows, others[0])
		case strings.Contains(step.Op, "State"):
			rows = step.modelState(valuesByKey(rows), state)
		default:
			rows = step.modelUnary(rows)
		}
		out[i] = orEmpty(rows)
	}
	return out
}

func valuesByKey(rows []kv) map[string][]int64 {
	values := map[string][]int64{}
	for _, row := range rows {
		values[row.Key] = append(values[row.Key], row.Value)
	}
	return values
}

func eachKey(rows []kv, f func([]int64) int64) (out []kv) {
	for key, values := range valuesByKey(rows) {
		out = append(out, dstream.KV(key, f(values)))
	}
	return out
}

func (step instruction) modelUnary(rows []kv) []kv {
	switch step.Op + step.Fn {
	case "map":
		return mapRows(rows, shorten)
	case "flatMap":
		return slices.Concat(mapRows(rows, multiply)...)
	case "filter":
		return slices.DeleteFunc(slices.Clone(rows), func(r kv) bool { return !notByFour(r) })
	case "mapPartitions":
		return mapRows(rows, negate)
	case "mapValues":
		return mapRows(rows, func(r kv) kv { return dstream.KV(r.Key, triple(r.Value)) })
	case "flatMapValues":
		return slices.Concat(mapRows(rows, func(r kv) []kv { return mapRows(halve(r.Value), under(r.Key)) })...)
	case "repartition", "window":
		return rows
	case "count":
		return []kv{dstream.KV("count", int64(len(rows)))}
	case "reduce":
		for len(rows) > 1 {
			rows = append([]kv{mergeRows(rows[0], rows[1])}, rows[2:]...)
		}
		return rows
	case "countByValue":
		return eachKey(mapRows(rows, func(r kv) kv { return dstream.KV(spell(r), int64(1)) }), sumOf)
	case "reduceByKey":
		return eachKey(rows, sumOf)
	case "groupByKey":
		return eachKey(rows, digest)
	case "combineByKey":
		return eachKey(rows, func(values []int64) int64 { return 100*sumOf(values) + int64(len(values)) })
	case "transformdistinct":
		return slices.Compact(slices.SortedFunc(slices.Values(rows), byRank))
	case "transformtop":
		return slices.SortedFunc(slices.Values(rows), byRank)[max(len(rows)-step.K, 0):]
	}
	panic("unknown op " + step.Op)
}

// modelWindow is given the rows in the window, and all rows so far.
func (step instruction) modelWindow(rows, ever []kv) []kv {
	rekey := func(r kv) kv { return r }
	switch {
	case step.Op == "countByWindow":
		rekey = func(kv) kv { return under("count")(1) }
	case !step.Inverse:
		return instruction{Op: strings.TrimSuffix(strings.TrimSuffix(step.Op, "AndWindow"), "ByWindow")}.modelUnary(rows)
	case step.Op == "reduceByWindow":
		rekey = func(r kv) kv { return under("sum")(r.Value) }
	}
	rows = mapRows(rows, rekey)
	if !step.Forget {
		rows = append(rows, mapRows(ever, func(r kv) kv { return under(rekey(r).Key)(0) })...)
	}
	return slices.DeleteFunc(eachKey(rows, sumOf), func(r kv) bool { return step.Filter && r.Value == 0 })
}

func (step instruction) modelJoin(leftRows, rightRows []kv) (out []kv) {
	if step.Op == "cogroup" {
		return instruction{Op: "fullOuterJoin"}.modelJoin(eachKey(leftRows, digest), eachKey(rightRows, digest))
	}
	left, right := valuesByKey(leftRows), valuesByKey(rightRows)
	if step.Op == "transformWith" {
		return slices.DeleteFunc(slices.Clone(leftRows), func(l kv) bool { return right[l.Key] != nil })
	}
	for _, l := range leftRows {
		for _, r := range right[l.Key] {
			out = append(out, pairUp(l.Key, some(l.Value), some(r)))
		}
		if right[l.Key] == nil && (step.Op == "leftOuterJoin" || step.Op == "fullOuterJoin") {
			out = append(out, pairUp(l.Key, some(l.Value), maybe{}))
		}
	}
	for _, r := range rightRows {
		if left[r.Key] == nil && (step.Op == "rightOuterJoin" || step.Op == "fullOuterJoin") {
			out = append(out, pairUp(r.Key, maybe{}, some(r.Value)))
		}
	}
	return out
}

func (step instruction) modelState(batch map[string][]int64, state map[string]int64) (emitted []kv) {
	store := func(key string, value int64, keep bool) {
		state[key] = value
		if !keep {
			delete(state, key)
		}
	}
	for key := range state {
		batch[key] = slices.Clip(batch[key]) // an idle key takes part, with no values
	}
	for key, values := range batch {
		if step.Op == "updateStateByKey" {
			next, keep := step.update(values, state[key])
			store(key, next, keep)
			continue
		}
		for _, value := range ascending(values) {
			total := state[key] + value
			emitted = append(emitted, dstream.KV(key, total))
			store(key, total, !step.removes(total))
		}
	}
	if step.Op == "mapWithState" && !step.Snapshots {
		return emitted
	}
	var all []kv
	for key, value := range state {
		all = append(all, dstream.KV(key, value))
	}
	return all
}

var repertoire = []instruction{
	{Op: "reduceByKeyAndWindow"}, {Op: "reduceByKeyAndWindow", Inverse: true}, {Op: "reduceByKeyAndWindow", Inverse: true, Filter: true},
	{Op: "reduceByKeyAndWindow", Inverse: true, Forget: true}, {Op: "reduceByWindow"}, {Op: "reduceByWindow", Inverse: true},
	{Op: "window"}, {Op: "groupByKeyAndWindow"}, {Op: "countByWindow"}, {Op: "countByValueAndWindow"},
	{Op: "updateStateByKey", Fn: "sum"}, {Op: "updateStateByKey", Fn: "dropIdle"}, {Op: "updateStateByKey", Fn: "decay"},
	{Op: "mapWithState", Fn: "remove"}, {Op: "mapWithState", Fn: "remove", Snapshots: true},
	{Op: "union"}, {Op: "cogroup"}, {Op: "join"}, {Op: "leftOuterJoin"}, {Op: "rightOuterJoin"}, {Op: "fullOuterJoin"}, {Op: "transformWith"},
	{Op: "map"}, {Op: "flatMap"}, {Op: "filter"}, {Op: "mapPartitions"}, {Op: "mapValues"}, {Op: "flatMapValues"}, {Op: "repartition", N: 3},
	{Op: "count"}, {Op: "reduce"}, {Op: "countByValue"}, {Op: "reduceByKey"}, {Op: "groupByKey"}, {Op: "combineByKey"},
	{Op: "transform", Fn: "distinct"}, {Op: "transform", Fn: "top", K: 2},
}

// drawProgram makes a chain of steps, each of which may also read an earlier stream of its slide.
func drawProgram(t *rapid.T) program {
	row := rapid.Custom(func(t *rapid.T) kv {
		return dstream.KV(rapid.SampledFrom([]string{"", "a", "ab", "é", "a key too long to lie inline"}).Draw(t, "key"), rapid.Int64Range(-4, 4).Draw(t, "value"))
	})
	const batches = 12
	input := rapid.SliceOfN(rapid.SliceOfN(row, 0, 4), batches, batches)
	p := program{Batches: batches, Inputs: map[string][][]kv{"a": input.Draw(t, "a"), "b": input.Draw(t, "b")}}
	peers, slide, joins := []string{"b", "a"}, 1, 0
	for i := range rapid.IntRange(1, 5).Draw(t, "steps") {
		step := rapid.SampledFrom(repertoire).Draw(t, "step")
		step.In, step.Out = []string{peers[len(peers)-1]}, fmt.Sprint("s", i)
		switch op := strings.ToLower(step.Op); {
		case strings.HasSuffix(op, "window"):
			step.Window, step.Slide = slide*rapid.IntRange(1, 7).Draw(t, "window"), slide*rapid.IntRange(1, 3).Draw(t, "slide")
			if step.Slide != slide {
				peers, slide = nil, step.Slide
			}
		case strings.Contains(op, "state"):
			step.Initial = rapid.SliceOfNDistinct(row, 0, 2, func(r kv) string { return r.Key }).Draw(t, "initial")
		case strings.HasSuffix(op, "join") && joins > 0:
			continue // a join of joins has too many rows
		case strings.HasSuffix(op, "join"):
			joins++
			fallthrough
		case op == "union" || op == "cogroup" || op == "transformwith":
			step.In = append(step.In, rapid.SampledFrom(peers).Draw(t, "other"))
		}
		p.Steps, peers = append(p.Steps, step), append(peers, step.Out)
	}
	return p
}

func drawLayout(t *rapid.T) []streamtest.Option {
	return []streamtest.Option{
		streamtest.Partitions(rapid.IntRange(1, 4).Draw(t, "partitions")),
		streamtest.Executors(rapid.SampledFrom([]int{0, 0, 0, 1, 2}).Draw(t, "executors")),
	}
}

func TestRandomGraphsMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawProgram(t)
		spills := rapid.IntRange(0, 2).Draw(t, "spills") == 2
		groups := streamtest.Settings(func(s *driver.Settings) {
			s.KeyGroups = 5
			if spills { // all state and shuffle blocks go to disk
				s.Memory, s.Batch.MaxBytes = 16, 1<<20
			}
		})
		got := p.run(t, func(job *streamtest.Job, _ int) {
			switch rapid.IntRange(0, 15).Draw(t, "interruption") {
			case 6:
				job.Restart(drawLayout(t)...)
			case 7:
				job.Crash(drawLayout(t)...)
			}
		}, append(drawLayout(t), groups)...)
		require.Equal(t, p.model(), got)
	})
}
