package table

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weirstream/weir/internal/codec"
)

func packerOf[K comparable](t require.TestingT) *Packer[K] {
	c, err := codec.KeyFor[K]()
	require.NoError(t, err)
	return NewPacker(c)
}

func behavesLikeAMap[K comparable](t *testing.T, key *rapid.Generator[K]) {
	rapid.Check(t, func(t *rapid.T) {
		var table Table[int]
		p, model := packerOf[K](t), map[K]int{}
		keys := rapid.SliceOfN(rapid.SampledFrom(rapid.SliceOfN(key, 1, 80).Draw(t, "pool")), 0, 40)
		t.Repeat(map[string]func(*rapid.T){
			"insert": func(t *rapid.T) {
				keys := keys.Draw(t, "keys")
				for i, id := range table.Insert(p.Pack(keys)) {
					require.Equal(t, model[keys[i]] == 0, id < 0)
					*table.Value(max(id, -id))++
					model[keys[i]]++
				}
			},
			"delete": func(t *rapid.T) {
				for _, key := range keys.Draw(t, "keys") {
					id := table.Find(p.PackOne(key))[0]
					require.Equal(t, model[key] == 0, id == Missing)
					delete(model, key)
					if id != Missing {
						table.Delete(id)
					}
				}
			},
			"delete all": func(t *rapid.T) {
				keys := keys.Draw(t, "keys")
				ids := slices.Compact(slices.Sorted(slices.Values(table.Find(p.Pack(keys)))))
				table.DeleteAll(slices.DeleteFunc(ids, func(id ID) bool { return id == Missing }))
				for _, key := range keys {
					delete(model, key)
				}
			},
			"clear": func(*rapid.T) {
				table.Clear()
				clear(model)
			},
			"": func(t *rapid.T) {
				got := map[K]int{}
				for ids := range table.Vectors() {
					for _, row := range AppendRows(nil, &table, p, ids) {
						got[row.Key] = row.Value
					}
				}
				require.Equal(t, model, got)
				require.Equal(t, len(model), table.Len())
			},
		})
	})
}

func TestTableBehavesLikeAMap(t *testing.T) {
	type composite struct {
		Name string
		N    int16
	}
	text := rapid.StringOfN(rapid.SampledFrom([]rune("a\x00é")), 0, 20, -1)
	t.Run("string", func(t *testing.T) { behavesLikeAMap(t, text) })
	t.Run("int64", func(t *testing.T) { behavesLikeAMap(t, rapid.Int64()) })
	t.Run("struct", func(t *testing.T) {
		behavesLikeAMap(t, rapid.Custom(func(t *rapid.T) composite {
			return composite{text.Draw(t, "name"), rapid.Int16().Draw(t, "n")}
		}))
	})
}

func TestAKeyIsTheSameWhereverItsBytesLie(t *testing.T) {
	var table Table[struct{}]
	p, text := packerOf[string](t), strings.Repeat("a", 3*4096)
	for size := range 20 {
		for at := range len(text) - size {
			table.Insert(p.PackOne(text[at : at+size]))
		}
	}
	require.Equal(t, 20, table.Len())
}

func TestUnpackedKeysOutliveTheirEntries(t *testing.T) {
	var table Table[struct{}]
	p := packerOf[string](t)
	var want, kept []string
	for i := range 500 {
		key := fmt.Sprintf("%0*d", i%30, i)
		id := -table.Insert(p.PackOne(key))[0]
		want, kept = append(want, key), append(kept, AppendRows(nil, &table, p, []ID{id})[0].Key)
		table.Delete(id)
		if i%7 == 0 {
			table.Clear()
		}
	}
	require.Equal(t, want, kept)
}

func TestLentKeysSurviveARemoval(t *testing.T) {
	for name, remove := range map[string]func(*Table[int]){
		"Delete":    func(table *Table[int]) { table.Delete(1) },
		"DeleteAll": func(table *Table[int]) { table.DeleteAll([]ID{1, 2}) },
		"Clear":     (*Table[int]).Clear,
	} {
		var table Table[int]
		p := packerOf[string](t)
		table.Insert(p.Pack([]string{"a", "fifteen letters"}))
		table.LendKeys()
		rows := AppendRows(nil, &table, p, []ID{1, 2})
		remove(&table)
		table.Insert(p.Pack([]string{"x", "y"}))
		require.Equal(t, []Pair[string, int]{{Key: "a"}, {Key: "fifteen letters"}}, rows, name)
	}
}

// Checkpoints store state by key group, so these may never change.
func TestKeyGroupsAreFixedForEver(t *testing.T) {
	groups := make([]int32, 4)
	packerOf[string](t).Pack([]string{"", "a", "fifteen bytes..", "more than fifteen bytes"}).Groups(groups, 1<<15)
	require.Equal(t, []int32{13231, 10213, 18849, 32654}, groups)
	packerOf[int64](t).Pack([]int64{0, 1, -1, 1 << 40}).Groups(groups, 1<<15)
	require.Equal(t, []int32{3612, 22196, 1091, 213}, groups)
}

func TestSequentialKeysSpreadEvenly(t *testing.T) {
	const n, groups = 128_000, 128
	numbers, names, dst := make([]int64, n), make([]string, n), make([]int32, n)
	for i := range n {
		numbers[i], names[i] = int64(i)<<10, fmt.Sprintf("user-%08d", i)
	}
	for _, keys := range []*Keys{packerOf[int64](t).Pack(numbers), packerOf[string](t).Pack(names)} {
		keys.Groups(dst, groups)
		var counts [groups]int
		for _, group := range dst {
			counts[group]++
		}
		for _, count := range counts {
			require.InEpsilon(t, n/groups, count, 0.15)
		}
	}
}

func BenchmarkInsert(b *testing.B) {
	for _, width := range []int{10, 36} {
		for _, distinct := range []int{1_000, 1_000_000} {
			b.Run(fmt.Sprintf("bytes=%d/keys=%d", width, distinct), func(b *testing.B) {
				keys, r := make([]string, 1<<21), rand.New(rand.NewPCG(1, 1))
				for i := range keys {
					keys[i] = fmt.Sprintf("%0*d", width, r.IntN(distinct))
				}
				var table Table[int64]
				p, at := packerOf[string](b), 0
				for b.Loop() {
					table.Insert(p.Pack(keys[at : at+1024]))
					at = (at + 1024) % len(keys)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/1024, "ns/key")
			})
		}
	}
}

func BenchmarkFind(b *testing.B) {
	for _, distinct := range []int{1_000, 40_000, 2_000_000} {
		b.Run(fmt.Sprint("keys=", distinct), func(b *testing.B) {
			keys, r := make([]int64, 1<<22), rand.New(rand.NewPCG(1, 1))
			for i := range keys {
				keys[i] = r.Int64N(int64(distinct))
			}
			var table Table[int64]
			p, at := packerOf[int64](b), 0
			for vector := range slices.Chunk(keys, 1024) {
				table.Insert(p.Pack(vector))
			}
			for b.Loop() {
				table.Find(p.Pack(keys[at : at+1024]))
				at = (at + 1024) % len(keys)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/1024, "ns/key")
		})
	}
}

func TestLookupBehavesLikeAMapAsItsKeysSpread(t *testing.T) {
	keys, err := codec.KeyFor[int64]()
	require.NoError(t, err)
	forms := map[[2]bool]int{} // whether it was an array after the first Seal, and at the end
	rapid.Check(t, func(t *rapid.T) {
		centre := rapid.SampledFrom([]int64{0, 1e12, math.MinInt64 + 100, math.MaxInt64 - 100}).Draw(t, "centre")
		l, model, asked := NewLookup(keys), map[int64]int32{}, []int64{0, centre - 100, centre + 100, math.MinInt64, math.MaxInt64}
		var form [2]bool
		for round := range 4 {
			reach := rapid.SampledFrom([]int64{3, 20, 100, math.MaxInt64}).Draw(t, "reach")
			var rows []Pair[int64, int32]
			for _, offset := range rapid.SliceOfN(rapid.Int64Range(-reach, reach), 10, 60).Draw(t, "offsets") {
				row := Pair[int64, int32]{centre + offset, int32(len(asked))}
				rows, asked, model[row.Key] = append(rows, row), append(asked, row.Key, row.Key+1), row.Value
			}
			l.Put(rows)
			l.Seal()
			numbers := make([]int32, len(asked))
			l.Find(numbers, asked, NewPacker(keys))
			for i, key := range asked {
				require.Equal(t, model[key], numbers[i], "key %d", key)
			}
			form[min(round, 1)] = l.isArray
		}
		forms[form]++
	})
	require.Len(t, forms, 3, "some stay arrays, some become hashed, and some always are")
}
