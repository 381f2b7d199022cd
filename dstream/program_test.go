package dstream_test

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/rdd"
	"github.com/weirstream/weir/streamtest"
)

// A program is a graph of operators as data, with its input. testdata/spark/README.md has the language.
type program struct {
	Batches int
	Inputs  map[string][][]kv
	Steps   []instruction
}

type instruction struct {
	Op, Out, Fn                string
	In                         []string
	N, K, Window, Slide        int
	Inverse, Filter, Snapshots bool
	Initial                    []kv
	// Forget, which Spark lacks, has an inverse window drop the keys that have no rows.
	Forget bool
}

type (
	kv       = dstream.Pair[string, int64]
	kvStream = dstream.DStream[kv]
	maybe    = dstream.Optional[int64]
)

// run gives the result of each batch, sorted. before is called ahead of each.
func (p program) run(t streamtest.T, before func(job *streamtest.Job, batch int), options ...streamtest.Option) [][]kv {
	inputs, out := map[string]*streamtest.Input[kv]{}, streamtest.NewOutput[kv]("out")
	for name := range p.Inputs {
		inputs[name] = streamtest.NewInput[kv](name)
	}
	job := streamtest.Start(t, func(job *dstream.Job) error {
		streams := map[string]kvStream{}
		for _, name := range slices.Sorted(maps.Keys(inputs)) {
			streams[name] = inputs[name].Stream(job)
		}
		for _, step := range p.Steps {
			streams[step.Out] = step.build(operands(step, streams))
		}
		out.Capture(streams[p.Steps[len(p.Steps)-1].Out])
		return nil
	}, options...)
	defer job.Close()
	for batch := range p.Batches {
		before(job, batch)
		for name, in := range inputs {
			in.Add(p.Inputs[name][batch]...)
		}
		job.Step()
	}
	return sortedBatches(out.Batches())
}

func operands[S any](step instruction, streams map[string]S) (in []S) {
	for _, name := range step.In {
		in = append(in, streams[name])
	}
	return in
}

func sortedBatches(batches [][]kv) [][]kv {
	for _, rows := range batches {
		slices.SortFunc(rows, func(a, b kv) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value)) })
	}
	return batches
}

func (step instruction) build(in []kvStream) kvStream {
	switch s := in[0]; {
	case step.Op == "union":
		return dstream.Union(in...)
	case len(in) == 2:
		return step.buildJoin(s, in[1])
	case step.Window > 0:
		return step.buildWindow(s, time.Duration(step.Window)*time.Second, time.Duration(step.Slide)*time.Second)
	default:
		return step.buildUnary(s)
	}
}

func (step instruction) buildUnary(s kvStream) kvStream {
	switch step.Op {
	case "map":
		return dstream.Map(s, shorten)
	case "flatMap":
		return dstream.FlatMap(s, multiply)
	case "filter":
		return dstream.Filter(s, notByFour)
	case "mapPartitions":
		return dstream.MapPartitions(s, func(rows iter.Seq[kv]) iter.Seq[kv] { return slices.Values(mapRows(slices.Collect(rows), negate)) })
	case "mapValues":
		return dstream.MapValues(s, triple)
	case "flatMapValues":
		return dstream.FlatMapValues(s, halve)
	case "repartition":
		return dstream.Repartition(s, step.N)
	case "count":
		return dstream.Map(dstream.Count(s), under("count"))
	case "reduce":
		return dstream.Reduce(s, mergeRows)
	case "countByValue":
		return dstream.Map(dstream.CountByValue(s), spellCount)
	case "reduceByKey":
		return dstream.ReduceByKey(s, dstream.Sum)
	case "groupByKey":
		return dstream.MapValues(dstream.GroupByKey(s), digest)
	case "combineByKey":
		type tally struct{ Sum, Count int64 }
		tallies := dstream.CombineByKey(s,
			func(v int64) tally { return tally{v, 1} },
			func(t tally, v int64) tally { return tally{t.Sum + v, t.Count + 1} },
			func(a, b tally) tally { return tally{a.Sum + b.Sum, a.Count + b.Count} })
		return dstream.MapValues(tallies, func(t tally) int64 { return 100*t.Sum + t.Count })
	case "transform":
		if step.Fn == "distinct" {
			return dstream.Transform(s, rdd.Distinct)
		}
		return dstream.Transform(s, func(r rdd.RDD[kv]) rdd.RDD[kv] { return rdd.Top(r, step.K, byRank) })
	case "updateStateByKey":
		return dstream.UpdateStateByKey(s, func(_ string, values []int64, state int64, _ bool) (int64, bool) {
			return step.update(values, state)
		}, step.Initial...)
	case "mapWithState":
		return step.buildMapWithState(s)
	}
	panic("unknown op " + step.Op)
}

func (step instruction) buildMapWithState(s kvStream) kvStream {
	ordered := dstream.FlatMapValues(dstream.GroupByKey(s), ascending)
	mapped, snapshots := dstream.MapWithState(ordered, dstream.StateSpec[string, int64]{Initial: step.Initial},
		func(key string, value int64, state *dstream.State[int64]) kv {
			total, _ := state.Get()
			if total += value; step.removes(total) {
				state.Remove()
			} else {
				state.Set(total)
			}
			return dstream.KV(key, total)
		})
	if step.Snapshots {
		return snapshots
	}
	return mapped
}

func (step instruction) buildJoin(left, right kvStream) kvStream {
	same := func(v maybe) maybe { return v }
	switch step.Op {
	case "cogroup":
		return pairs(dstream.Cogroup(left, right), digestIfAny, digestIfAny)
	case "join":
		return pairs(dstream.Join(left, right), some, some)
	case "leftOuterJoin":
		return pairs(dstream.LeftOuterJoin(left, right), some, same)
	case "rightOuterJoin":
		return pairs(dstream.RightOuterJoin(left, right), same, some)
	case "fullOuterJoin":
		return pairs(dstream.FullOuterJoin(left, right), same, same)
	case "transformWith":
		return dstream.TransformWith(left, right, rdd.SubtractByKey)
	}
	panic("unknown op " + step.Op)
}

func pairs[L, R any](s dstream.DStream[dstream.Pair[string, dstream.Joined[L, R]]], left func(L) maybe, right func(R) maybe) kvStream {
	return dstream.Map(s, func(p dstream.Pair[string, dstream.Joined[L, R]]) kv {
		return pairUp(p.Key, left(p.Value.Left), right(p.Value.Right))
	})
}

func (step instruction) buildWindow(s kvStream, window, slide time.Duration) kvStream {
	var options []dstream.ReduceOption[int64]
	if minus := func(a, b int64) int64 { return a - b }; step.Forget {
		options = append(options, dstream.Inverse(minus))
	} else if step.Inverse {
		options = append(options, dstream.InverseKeepingKeys(minus))
	}
	if step.Filter {
		options = append(options, dstream.KeepIf(func(v int64) bool { return v != 0 }))
	}
	switch step.Op {
	case "window":
		return dstream.Window(s, window, slide)
	case "groupByKeyAndWindow":
		return dstream.MapValues(dstream.GroupByKeyAndWindow(s, window, slide), digest)
	case "reduceByKeyAndWindow":
		return dstream.ReduceByKeyAndWindow(s, dstream.Sum, window, slide, options...)
	case "countByWindow":
		return dstream.Map(dstream.CountByWindow(s, window, slide), under("count"))
	case "countByValueAndWindow":
		return dstream.Map(dstream.CountByValueAndWindow(s, window, slide), spellCount)
	case "reduceByWindow":
		if !step.Inverse {
			return dstream.ReduceByWindow(s, mergeRows, window, slide)
		}
		values := dstream.Map(s, func(r kv) int64 { return r.Value })
		return dstream.Map(dstream.ReduceByWindow(values, dstream.Sum, window, slide, options...), under("sum"))
	}
	panic("unknown op " + step.Op)
}

// The functions of the language, which the engine and the model both call.

func mod(a, n int64) int64 { return (a%n + n) % n }

func shorten(r kv) kv {
	runes := []rune(r.Key)
	return dstream.KV(string(runes[:min(len(runes), 1)]), r.Value+1)
}

func multiply(r kv) []kv   { return []kv{r, dstream.KV(r.Key+"+", r.Value+1)}[:mod(r.Value, 3)] }
func notByFour(r kv) bool  { return mod(r.Value, 4) != 0 }
func negate(r kv) kv       { return dstream.KV(r.Key, -r.Value) }
func triple(v int64) int64 { return 3*v + 1 }
func mergeRows(a, b kv) kv { return dstream.KV(min(a.Key, b.Key), a.Value+b.Value) }
func byRank(a, b kv) int   { return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(b.Key, a.Key)) }
func spell(r kv) string    { return fmt.Sprintf("%s=%d", r.Key, r.Value) }
func some(v int64) maybe   { return maybe{Value: v, Valid: true} }

func spellCount(p dstream.Pair[kv, int64]) kv { return dstream.KV(spell(p.Key), p.Value) }
func under(key string) func(int64) kv         { return func(v int64) kv { return dstream.KV(key, v) } }
func ascending(values []int64) []int64        { return slices.Sorted(slices.Values(values)) }
func digestIfAny(values []int64) maybe        { return maybe{Value: digest(values), Valid: len(values) > 0} }

func halve(v int64) []int64 {
	if v < 0 {
		return nil
	}
	return []int64{v, v / 2}[:2-v%2]
}

func digest(values []int64) int64 {
	h := int64(1)
	for _, v := range ascending(values) {
		h = mod(31*h+v, 1000003)
	}
	return h
}

func sumOf(values []int64) (sum int64) {
	for _, v := range values {
		sum += v
	}
	return sum
}

func pairUp(key string, left, right maybe) kv {
	switch {
	case !right.Valid:
		return dstream.KV(key+"<", left.Value)
	case !left.Valid:
		return dstream.KV(key+">", right.Value)
	}
	return dstream.KV(key, 100*left.Value+right.Value)
}

func mapRows[T, U any](rows []T, f func(T) U) (mapped []U) {
	for _, row := range rows {
		mapped = append(mapped, f(row))
	}
	return mapped
}

func (step instruction) update(values []int64, state int64) (next int64, keep bool) {
	next = state + sumOf(values)
	if step.Fn != "decay" {
		return next, step.Fn == "sum" || len(values) > 0
	}
	if len(values) == 0 {
		next = state / 2
	}
	return next, next != 0
}

func (step instruction) removes(total int64) bool { return step.Fn == "remove" && mod(total, 3) == 0 }
