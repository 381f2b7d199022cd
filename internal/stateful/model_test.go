package stateful_test

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/weirstream/weir/dstream"
)

// A point is a row of the model, with its event time after origin.
type point struct {
	Key   string
	Value int64
	At    time.Duration
}

// A stage is an operator, and a naive model of it that sees all rows at once.
type stage struct {
	name  string
	build func(s, other pairs) pairs
	model func(rows, other []point) []point
}

func (s stage) GoString() string { return s.name }

func drawSeconds(t *rapid.T, label string, least, most int64) time.Duration {
	return seconds(rapid.Int64Range(least, most).Draw(t, label))
}

var stages = rapid.OneOf(rapid.Custom(fixedStage), rapid.Custom(sessionStage), rapid.Custom(joinStage), rapid.Custom(processStage),
	rapid.Custom(latestStage), rapid.SampledFrom([]stage{unionStage, distinctStage}))

func byKey(rows []point) map[string][]point {
	keys := map[string][]point{}
	for _, r := range slices.SortedFunc(slices.Values(rows), func(a, b point) int { return cmp.Compare(a.At, b.At) }) {
		keys[r.Key] = append(keys[r.Key], r)
	}
	return keys
}

// digest stands for the values of a window, whatever their order, and for its start.
func digest(start time.Duration, values []int64) int64 {
	h := int64(start % 1009)
	for _, v := range slices.Sorted(slices.Values(values)) {
		h = (31*h + v) % 1_000_003
	}
	return h
}

// windowed aggregates into slices, so that values which wrongly share memory show.
func windowed(w dstream.Windows) func(s, _ pairs) pairs {
	return func(s, _ pairs) pairs {
		lists := dstream.AggregatePerWindow(s, w, func(list []int64, v int64) []int64 { return append(list, v) }, func(a, b []int64) []int64 {
			a = append(a, b...)
			slices.Sort(a)
			return a
		})
		return dstream.Map(lists, func(r dstream.Windowed[string, []int64]) pair {
			if !r.Final {
				return dstream.KV(r.Key, int64(-1))
			}
			return dstream.KV(r.Key, digest(r.Start.Sub(origin), r.Value))
		})
	}
}

func fixedStage(t *rapid.T) stage {
	slide, offset := drawSeconds(t, "slide", 1, 6), drawSeconds(t, "offset", -3, 3)
	size := slide + drawSeconds(t, "overlap", 0, 14)
	w := dstream.Sliding(size, slide).Offset(offset)
	return stage{"fixed windows", windowed(w), func(rows, _ []point) (out []point) {
		windows := map[point][]int64{}
		for _, r := range rows {
			for start := offset - 60*5*time.Second; start <= r.At; start += slide {
				if w := (point{Key: r.Key, At: start}); r.At < start+size {
					windows[w] = append(windows[w], r.Value)
				}
			}
		}
		for w, values := range windows {
			out = append(out, point{w.Key, digest(w.At, values), w.At + size - 1})
		}
		return out
	}}
}

func sessionStage(t *rapid.T) stage {
	gap := drawSeconds(t, "gap", 1, 8)
	return stage{"sessions", windowed(dstream.Sessions(gap)), func(rows, _ []point) (out []point) {
		for key, rows := range byKey(rows) {
			var values []int64
			for i, r := range rows {
				values = append(values, r.Value)
				if i == len(rows)-1 || rows[i+1].At-r.At >= gap {
					out, values = append(out, point{key, digest(rows[i+1-len(values)].At, values), r.At + gap - 1}), nil
				}
			}
		}
		return out
	}}
}

type maybe = dstream.Optional[int64]

func some(v int64) maybe { return maybe{Value: v, Valid: true} }

func mix(l, r maybe) int64 {
	if !l.Valid {
		l.Value = -1
	}
	if !r.Valid {
		r.Value = -2
	}
	return (101*l.Value + r.Value) % 1_000_003
}

func mixed[L, R any](s dstream.DStream[dstream.Pair[string, dstream.Joined[L, R]]], left func(L) maybe, right func(R) maybe) pairs {
	return dstream.MapValues(s, func(j dstream.Joined[L, R]) int64 { return mix(left(j.Left), right(j.Right)) })
}

func itself(m maybe) maybe { return m }

func joinStage(t *rapid.T) stage {
	before := drawSeconds(t, "before", -3, 5)
	after := drawSeconds(t, "width", 0, 8) - before
	joins := map[string]func(l, r pairs) pairs{
		"inner": func(l, r pairs) pairs { return mixed(dstream.JoinWithin(l, r, before, after), some, some) },
		"left":  func(l, r pairs) pairs { return mixed(dstream.LeftOuterJoinWithin(l, r, before, after), some, itself) },
		"right": func(l, r pairs) pairs { return mixed(dstream.RightOuterJoinWithin(l, r, before, after), itself, some) },
		"full":  func(l, r pairs) pairs { return mixed(dstream.FullOuterJoinWithin(l, r, before, after), itself, itself) },
		"unmatched": func(l, r pairs) pairs {
			return dstream.MapValues(dstream.UnmatchedWithin(l, r, before, after), func(v int64) int64 { return mix(some(v), maybe{}) })
		},
	}
	kind := rapid.SampledFrom(slices.Sorted(maps.Keys(joins))).Draw(t, "kind")
	match := func(l, r point) bool { return l.Key == r.Key && l.At-before <= r.At && r.At <= l.At+after }
	return stage{kind + " join", joins[kind], func(left, right []point) (out []point) {
		for _, l := range left {
			for _, r := range right {
				if match(l, r) && kind != "unmatched" {
					out = append(out, point{l.Key, mix(some(l.Value), some(r.Value)), max(l.At, r.At)})
				}
			}
			if kind != "inner" && kind != "right" && !slices.ContainsFunc(right, func(r point) bool { return match(l, r) }) {
				out = append(out, point{l.Key, mix(some(l.Value), maybe{}), l.At})
			}
		}
		for _, r := range right {
			if (kind == "right" || kind == "full") && !slices.ContainsFunc(left, func(l point) bool { return match(l, r) }) {
				out = append(out, point{r.Key, mix(maybe{}, some(r.Value)), r.At})
			}
		}
		return out
	}}
}

// latestStage first reduces the updates to one a second, as their order at equal times is not defined.
func latestStage(t *rapid.T) stage {
	ttl := rapid.SampledFrom([]time.Duration{seconds(2), seconds(7), dstream.Forever}).Draw(t, "ttl")
	return stage{"latest", func(s, other pairs) pairs {
		sums := sumBy(dstream.Tumbling(time.Second))(other)
		return mixed(dstream.JoinLatest(s, dstream.Map(sums, func(r result) pair { return dstream.KV(r.Key, r.Value) }), ttl), some, itself)
	}, func(rows, other []point) (out []point) {
		for _, r := range rows {
			var value maybe
			var since time.Duration
			for _, u := range byKey(other)[r.Key] {
				if end := u.At.Truncate(time.Second) + time.Second - 1; end <= r.At && r.At-end <= ttl {
					if end != since {
						value, since = maybe{}, end
					}
					value = some(value.Value + u.Value)
				}
			}
			out = append(out, point{r.Key, mix(some(r.Value), value), r.At})
		}
		return out
	}}
}

// processStage keeps a sum, and emits it when a key has been silent for a while.
func processStage(t *rapid.T) stage {
	silence, ttl := drawSeconds(t, "silence", 1, 6), drawSeconds(t, "ttl", 1, 9)
	type keyed = dstream.Keyed[string, int64, pair]
	return stage{"process", func(s, _ pairs) pairs {
		return dstream.ProcessByKey(s, dstream.ProcessSpec{Ordered: true, TTL: ttl}, func(k *keyed, v int64) error {
			sum, _ := k.Get()
			k.Set(sum + v)
			k.SetTimer("silence", k.Time().Add(silence))
			return nil
		}, func(k *keyed, _ dstream.Timer) error {
			sum, _ := k.Get()
			k.Emit(dstream.KV(k.Key(), sum))
			return nil
		})
	}, func(rows, _ []point) (out []point) {
		for key, rows := range byKey(rows) {
			var sum int64
			for i, r := range rows {
				next, called := time.Duration(1<<62), r.At
				sum += r.Value
				if i+1 < len(rows) {
					next = rows[i+1].At
				}
				if r.At+silence <= next {
					if ttl < silence {
						sum = 0
					}
					out, called = append(out, point{key, sum, r.At + silence}), r.At+silence
				}
				if called+ttl <= next {
					sum = 0
				}
			}
		}
		return out
	}}
}

var unionStage = stage{"union",
	func(s, other pairs) pairs { return dstream.Repartition(dstream.Union(s, other), 3) },
	func(rows, other []point) []point { return slices.Concat(rows, other) },
}

var distinctStage = stage{"deduplicate",
	func(s, _ pairs) pairs { return dstream.Deduplicate(s, 0, func(p pair) pair { return p }) },
	func(rows, _ []point) (out []point) {
		for _, r := range rows {
			if !slices.Contains(out, r) {
				out = append(out, r)
			}
		}
		return out
	},
}
