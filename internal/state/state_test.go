package state

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/store"
)

const testGroups = 3

// An operator stands in for the driver and one executor.
type operator struct {
	t       rapid.TB
	layout  Layout
	def     *Def[int64, string]
	store   store.Store
	history History
	groups  []*Group
	batch   uint64
	files   int
}

func newOperator(t rapid.TB, memory *Memory) *operator {
	o := &operator{t: t, layout: Layout{Memory: memory}, store: store.NewMemory(), history: History{Base: make([]uint64, testGroups)}}
	var err error
	o.def, err = Declare[int64, string](&o.layout)
	require.NoError(t, err)
	o.restore()
	return o
}

func (o *operator) restore() {
	var err error
	o.groups, err = o.layout.Restore(context.Background(), o.store, &o.history, []int{0, 1, 2})
	require.NoError(o.t, err)
}

func (o *operator) newBlob(maxInline int) *blob.Writer {
	o.files++
	return blob.NewWriter(context.Background(), o.store, fmt.Sprint(o.files), maxInline)
}

func (o *operator) run(commits bool, rewrite Rewrite, process func(group int, m *Map[int64, string])) {
	var delta *blob.Writer
	o.batch++
	if commits {
		delta = o.newBlob(blob.MaxInline)
	}
	s := o.layout.Open(o.batch, delta, rewrite)
	for _, g := range o.groups {
		process(g.ID, o.def.In(s, g))
		require.NoError(o.t, s.Seal(g))
	}
	layer, err := s.Finish()
	require.NoError(o.t, err)
	if layer != nil {
		o.history.Add([]*Layer{layer})
	}
}

type modelKey struct {
	group int
	key   int64
}

type modelEntry struct {
	value string
	due   int64
}

type model map[modelKey]modelEntry

func (want model) edit(t *rapid.T, group int, m *Map[int64, string]) {
	for range rapid.IntRange(0, 8).Draw(t, "edits") {
		k, at := modelKey{group, rapid.Int64Range(0, 30).Draw(t, "key")}, rapid.Int64Range(0, 20).Draw(t, "at")
		entry, known := want[k]
		if !known {
			entry.due = Never
		}
		switch rapid.IntRange(0, 4).Draw(t, "edit") {
		case 0, 1:
			value, fresh := m.Edit(k.key)
			require.Equal(t, []any{entry.value, !known}, []any{*value, fresh})
			m.Get(k.key + 7) // may read a page, which must not move the value
			entry.value = strings.Repeat("x", 500*int(at))
			*value, want[k] = entry.value, entry
		case 2:
			m.Delete(k.key)
			delete(want, k)
		case 3:
			id, _ := m.EditEntry(k.key)
			m.Schedule(id, at)
			want[k] = modelEntry{entry.value, at}
		case 4:
			var last int64
			for key, due := range m.Due(at) {
				entry := want[modelKey{group, key}]
				require.Equal(t, entry.due, due)
				require.True(t, last <= due && due <= at)
				last, want[modelKey{group, key}] = due, modelEntry{entry.value, Never}
			}
			require.Greater(t, m.NextDue(), at)
		}
	}
}

func (want model) check(t *rapid.T, group int, m *Map[int64, string]) {
	values, next := map[int64]string{}, int64(Never)
	for k, entry := range want {
		if k.group == group {
			values[k.key], next = entry.value, min(next, entry.due)
		}
	}
	require.Equal(t, []int64{next, int64(len(values))}, []int64{m.NextDue(), int64(m.Len())})
	got := map[int64]string{}
	for key, value := range m.All() {
		got[key] = *value
	}
	require.True(t, maps.Equal(values, got))
}

func TestStateSurvivesCommitsRewritesRestoresAndSpills(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	for name, limit := range map[string]int64{"in memory": 1 << 40, "on disk": 0, "in both": 40 << 10} {
		t.Run(name, func(t *testing.T) {
			memory := NewMemory(limit)
			defer func() { require.NoError(t, memory.Close()) }()
			rapid.Check(t, func(t *rapid.T) {
				memory.used.Store(0)
				memory.SetLimit(limit)
				o, want, committed := newOperator(t, memory), model{}, model{}
				copies, packs := newOperator(t, memory).groups, Packs{}
				t.Repeat(map[string]func(*rapid.T){
					"batch": func(t *rapid.T) {
						commits := rapid.IntRange(0, 2).Draw(t, "commits") > 0
						rewrite := rapid.SampledFrom([]Rewrite{{}, {}, {[]int{1}, 0}, {[]int{0, 2}, 0}, {[]int{0, 1}, 1}}).Draw(t, "rewrite")
						o.run(commits, rewrite, func(group int, m *Map[int64, string]) { want.edit(t, group, m) })
						if commits {
							committed = maps.Clone(want)
						}
					},
					"crash": func(*rapid.T) {
						o.restore()
						want = maps.Clone(committed)
					},
					"copy ahead": func(t *rapid.T) { require.NoError(t, o.layout.CatchUp(t.Context(), o.store, &o.history, copies)) },
					"move": func(t *rapid.T) {
						require.NoError(t, o.layout.CatchUp(t.Context(), o.store, &o.history, copies))
						o.groups, copies, want = copies, newOperator(t, memory).groups, maps.Clone(committed)
					},
					"change the budget": func(t *rapid.T) {
						if name == "in both" {
							memory.SetLimit(rapid.SampledFrom([]int64{0, limit, 1 << 40}).Draw(t, "limit"))
						}
					},
					"pack": func(t *rapid.T) {
						o.history.Use(packs) // of an earlier history
						var err error
						packs, err = o.history.Pack(func() *blob.Writer { return o.newBlob(0) })
						require.NoError(t, err)
					},
					"check": func(t *rapid.T) {
						o.run(false, Rewrite{}, func(group int, m *Map[int64, string]) { want.check(t, group, m) })
					},
				})
			})
			require.Equal(t, limit < 1<<40, memory.db != nil)
		})
	}
}

func TestHistoryStaysInProportionToTheState(t *testing.T) {
	const keys, touched = 30_000, 100
	o := newOperator(t, nil)
	for batch := range int64(900) {
		o.run(true, o.history.Rewrite(keys), func(_ int, m *Map[int64, string]) {
			for i := range int64(touched) {
				m.Edit((batch*touched + i) % (keys / testGroups))
			}
		})
		var rows int64
		for _, layer := range o.history.Layers {
			rows += layer.Rows
		}
		require.Less(t, rows, int64(4*keys))
		require.Less(t, o.history.Layers[len(o.history.Layers)-1].Rows, int64(testGroups*touched+leastQuota+64), "of a group of 10,000")
	}
	require.Positive(t, slices.Min(o.history.Base))
}

func TestAFewLargeValuesThatChangeOftenDoNotSwellTheHistoryOrTheEstimate(t *testing.T) {
	const keys, large = 30_000, 100 << 10
	const stateBytes = 20*keys + testGroups*large
	o := newOperator(t, nil)
	for batch := range 200 {
		o.run(true, o.history.Rewrite(keys), func(_ int, m *Map[int64, string]) {
			hot, _ := m.Edit(0)
			*hot = strings.Repeat("x", large)
			for key := 1; batch == 0 && key < keys/testGroups; key++ {
				m.Edit(int64(key))
			}
		})
		require.Less(t, o.history.Total.Bytes, int64(8*stateBytes), "after batch %d", batch)
	}
	require.Less(t, o.groups[0].Size().Bytes, int64(2*stateBytes))
}

func TestTheMeanSizeFollowsSingleSamples(t *testing.T) {
	var m mean
	for i := range int64(2000) {
		m.add(1, 50+i%2*200, 1000)
	}
	require.InDelta(t, 150, m.Load(), 2)
}

func TestAGroupIsWholeAtEveryStepOfASlowRewriting(t *testing.T) {
	o, want, random := newOperator(t, nil), map[int64]string{}, rand.New(rand.NewPCG(1, 1))
	for batch := range 40 {
		o.run(true, Rewrite{[]int{0}, 100}, func(group int, m *Map[int64, string]) {
			for i := 0; group == 0 && (i < 40 || batch == 0 && i < 2000); i++ {
				if key := random.Int64N(1000); i%4 == 0 {
					m.Delete(key)
					delete(want, key)
				} else {
					value, _ := m.Edit(key)
					*value, want[key] = fmt.Sprint(batch), fmt.Sprint(batch)
				}
			}
		})
		restored, got := *o, map[int64]string{}
		restored.restore()
		restored.run(false, Rewrite{}, func(_ int, m *Map[int64, string]) {
			for key, value := range m.All() {
				got[key] = *value
			}
		})
		require.Equal(t, want, got, "after batch %d", batch)
	}
	require.Greater(t, o.history.Base[0], uint64(20))
}

func TestAKeyIsWrittenOnceAndItsUpdatesSurviveARestoreToDisk(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	const keys = 5000
	o := newOperator(t, nil)
	for _, value := range []string{"a", "b"} {
		o.run(true, Rewrite{}, func(_ int, m *Map[int64, string]) {
			for key := range int64(keys) {
				edited, _ := m.Edit(1e12 + key) // too large to be stored narrowly
				*edited = fmt.Sprint(value, key%10)
			}
		})
	}
	require.Less(t, o.history.Layers[1].Blob.Size, o.history.Layers[0].Blob.Size-7*testGroups*keys)

	o.layout.Memory = NewMemory(0)
	defer func() { require.NoError(t, o.layout.Memory.Close()) }()
	o.restore()
	o.run(false, Rewrite{}, func(_ int, m *Map[int64, string]) {
		require.Equal(t, []int{keys, 0}, []int{m.Len(), m.Table().Len()})
		for key, value := range m.All() {
			require.Equal(t, fmt.Sprint("b", key%10), *value)
		}
	})
}

func TestAnUntouchedGroupWritesNothing(t *testing.T) {
	o := newOperator(t, nil)
	o.run(true, Rewrite{}, func(_ int, m *Map[int64, string]) { m.Edit(1) })
	o.run(true, Rewrite{}, func(_ int, m *Map[int64, string]) { require.NotNil(t, m.Get(1)) })
	require.Len(t, o.history.Layers, 1)
}

// BenchmarkScatteredKeysOnDisk edits a few keys, far apart, of 100 MB of state that is all on disk.
func BenchmarkScatteredKeysOnDisk(b *testing.B) {
	b.Setenv("TMPDIR", b.TempDir())
	const keys, touched = 1 << 16, 100
	memory := NewMemory(0)
	defer func() { require.NoError(b, memory.Close()) }()
	o, text, next := newOperator(b, memory), strings.Repeat("x", 512), int64(0)
	edit := func(n int) {
		o.run(true, Rewrite{}, func(_ int, m *Map[int64, string]) {
			for range n {
				next = (next + 40_503) % keys
				value, _ := m.Edit(next)
				*value = text
			}
		})
	}
	edit(keys)
	for b.Loop() {
		edit(touched)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*touched*testGroups), "ns/key")
}
