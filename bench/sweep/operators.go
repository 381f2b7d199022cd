package main

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/rdd"
)

type pair = dstream.Pair[int64, int64]

func (s sweep) pairs() dstream.DStream[pair] { return generate(s, "pairs", dstream.KV[int64, int64]) }

// others has one row for each key and then no more, so that a join gives about a row for each row.
func (s sweep) others() dstream.DStream[pair] {
	keys := s.Keys
	s.Rows = min(keys, s.Rows)
	return generate(s, "others", func(_, i int64) pair { return pair{Key: i, Value: i} })
}

// slide is that of the sliding windows.
const slide = 5 * time.Second

// eventTime is that of a pair, from 1970.
func eventTime(index int64) time.Duration { return time.Duration(index) * 10 * time.Microsecond }

func timed(rows dstream.DStream[pair]) dstream.DStream[pair] {
	return dstream.WithEventTime(rows, dstream.MaxDelay(time.Second), func(p pair) time.Time { return time.Unix(0, int64(eventTime(p.Value))) })
}

func transform(s sweep, f func(rdd.RDD[pair]) rdd.RDD[pair]) { count(dstream.Transform(s.pairs(), f)) }

func byKey(a, b pair) int { return cmp.Compare(a.Key, b.Key) }

var operators = map[string]func(sweep){
	"Map":     func(s sweep) { count(dstream.MapValues(s.pairs(), func(v int64) int64 { return v + 1 })) },
	"Filter":  func(s sweep) { count(dstream.Filter(s.pairs(), func(p pair) bool { return p.Key%2 == 0 })) },
	"FlatMap": func(s sweep) { count(dstream.FlatMap(s.pairs(), func(p pair) []pair { return []pair{p, p} })) },
	"MapPartitions": func(s sweep) {
		count(dstream.MapPartitions(s.pairs(), func(rows iter.Seq[pair]) iter.Seq[pair] { return rows }))
	},
	"MapRecords": func(s sweep) {
		count(dstream.MapRecords[pair](s.pairs(), func(r arrow.Record) (arrow.Record, error) { return r, nil }))
	},
	"MapAsync": func(s sweep) {
		count(dstream.MapAsync(s.pairs(), dstream.AsyncSpec{}, func(_ context.Context, p pair) (pair, error) { return p, nil }))
	},
	"Lookup": func(s sweep) {
		squares := dstream.NewTable(s.Job, "squares", func(_ context.Context, put func(k, v int64)) error {
			for key := range s.Keys {
				put(key, key*key)
			}
			return nil
		})
		count(dstream.Lookup(s.pairs(), squares, func(p pair) int64 { return p.Key }, func(p pair, v int64, _ bool) pair { return dstream.KV(p.Key, v) }))
	},
	"Repartition": func(s sweep) { count(dstream.Repartition(s.pairs(), 4)) },
	"ReduceByKey": func(s sweep) { count(dstream.ReduceByKey(s.pairs(), dstream.Sum)) },
	"GroupByKey":  func(s sweep) { count(dstream.GroupByKey(s.pairs())) },
	"Cogroup":     func(s sweep) { count(dstream.Cogroup(s.pairs(), s.others())) },
	"Join":        func(s sweep) { count(dstream.LeftOuterJoin(s.pairs(), s.others())) },
	"Distinct":    func(s sweep) { transform(s, rdd.Distinct[pair]) },
	"SortBy":      func(s sweep) { transform(s, func(r rdd.RDD[pair]) rdd.RDD[pair] { return rdd.SortBy(r, byKey) }) },
	"Top":         func(s sweep) { transform(s, func(r rdd.RDD[pair]) rdd.RDD[pair] { return rdd.Top(r, 10, byKey) }) },

	"Window": func(s sweep) { count(dstream.Window(s.pairs(), s.Window, s.Window/2)) },
	"ReduceByKeyAndWindow": func(s sweep) {
		count(dstream.ReduceByKeyAndWindow(s.pairs(), dstream.Sum, s.Window, s.Window/2))
	},
	"GroupByKeyAndWindow": func(s sweep) { count(dstream.GroupByKeyAndWindow(s.pairs(), s.Window, s.Window/2)) },
	"RunningReduceByKey":  func(s sweep) { count(dstream.RunningReduceByKey(s.pairs(), dstream.Sum)) },
	"UpdateStateByKey": func(s sweep) {
		count(dstream.UpdateStateByKey(s.pairs(), func(_ int64, values []int64, n int64, _ bool) (int64, bool) { return n + int64(len(values)), true }))
	},
	"MapWithState": func(s sweep) {
		sums, _ := dstream.MapWithState(s.pairs(), dstream.StateSpec[int64, int64]{Timeout: time.Hour}, func(key, value int64, state *dstream.State[int64]) pair {
			sum, _ := state.Get()
			state.Set(sum + value)
			return dstream.KV(key, sum)
		})
		count(sums)
	},
	"ProcessByKey": func(s sweep) {
		count(dstream.ProcessByKey(timed(s.pairs()), dstream.ProcessSpec{}, func(k *dstream.Keyed[int64, int64, pair], value int64) error {
			k.Set(value)
			k.SetTimer("quiet", k.Time().Add(s.Window))
			return nil
		}, func(k *dstream.Keyed[int64, int64, pair], _ dstream.Timer) error {
			k.Emit(dstream.KV(k.Key(), int64(0)))
			return nil
		}))
	},
	"Deduplicate": func(s sweep) {
		count(dstream.Deduplicate(timed(s.pairs()), s.Window, func(p pair) int64 { return p.Key }))
	},

	"Tumbling": func(s sweep) { perWindow(s, dstream.Tumbling(s.Window)) },
	"Sliding":  func(s sweep) { perWindow(s, dstream.Sliding(s.Window, slide)) },
	"Sessions": func(s sweep) { perWindow(s, dstream.Sessions(s.Window/10)) },
	"TopPerWindow": func(s sweep) {
		count(dstream.TopPerWindow(timed(s.pairs()), dstream.Tumbling(s.Window), 3, cmp.Compare[int64]))
	},
	"JoinWithin": func(s sweep) {
		left := timed(s.pairs())
		count(dstream.JoinWithin(left, dstream.Filter(left, func(p pair) bool { return p.Value%10 == 0 }), 0, s.Window))
	},
	"JoinLatest":  func(s sweep) { count(dstream.JoinLatest(s.pairs(), s.others(), dstream.Forever)) },
	"RunningJoin": func(s sweep) { count(dstream.RunningJoin(s.pairs(), s.others(), dstream.Forever)) },
}

func perWindow(s sweep, w dstream.Windows) {
	count(dstream.ReducePerWindow(timed(s.pairs()), w, dstream.Sum))
}
