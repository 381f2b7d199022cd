package codec_test

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/internal/codec"
)

// sketch hides its state, keeps the bytes that it is given, and cannot marshal when empty.
type sketch struct{ state []byte }

func (s *sketch) MarshalBinary() ([]byte, error) {
	if s.state == nil {
		return nil, errors.New("not initialised")
	}
	return s.state, nil
}

func (s *sketch) UnmarshalBinary(data []byte) error {
	if len(data) == 0 {
		return errors.New("no data")
	}
	s.state = data
	return nil
}

// hook can travel only by its methods.
type hook func() string

func (h hook) MarshalBinary() ([]byte, error) { return []byte(h()), nil }

func (h *hook) UnmarshalBinary(data []byte) error {
	*h = func() string { return string(data) }
	return nil
}

func refusal[T any]() error {
	_, err := codec.For[T]()
	return err
}

func TestTypesThatCannotTravelAreRefusedByPath(t *testing.T) {
	type secretive struct{ hidden int }
	type order struct{ Items []map[string]*secretive }
	type node struct{ Next *node }
	type tree []tree
	type stamped struct {
		time.Time
		note string
	}
	type twice struct {
		A int
		B int `weir:"A"`
	}
	type reserved struct {
		A int `weir:"$unix"`
	}
	_, _ = secretive{hidden: 1}, stamped{note: ""}
	for want, err := range map[string]error{
		"order.Items[][].hidden cannot travel between tasks: the field is unexported; export it": refusal[order](),
		"node.Next cannot travel between tasks: codec_test.node contains itself":                 refusal[node](),
		"tree contains itself":                 refusal[tree](),
		"make the embedded Time a named field": refusal[stamped](),
		`another field is named "A"`:           refusal[twice](),
		"are reserved":                         refusal[reserved](),
		"of kind func":                         refusal[pair[int, func()]](),
		"of kind chan":                         refusal[[]chan int](),
		"of kind interface":                    refusal[map[string]any](),
		"of kind unsafe.Pointer":               refusal[unsafe.Pointer](),
		"map[*int]int[key] cannot be in a key": refusal[map[*int]int](),
	} {
		require.ErrorContains(t, err, want)
	}
}

func TestTagsNameAndSkipFields(t *testing.T) {
	type row struct {
		Word  string `weir:"word"`
		Cache any    `weir:"-"`
		_     int
	}
	c := codecOf[row](t)
	require.Equal(t, "struct{word string}", codec.Describe(c.Schema()))
	r, err := c.Reader(encode(t, row{Word: "a", Cache: 1}))
	require.NoError(t, err)
	dst := []row{{Word: "old", Cache: 2}}
	require.NoError(t, r.Read(dst, 0))
	require.Equal(t, []row{{Word: "a"}}, dst)
}

func TestEmbeddedMarshalersDoNotHideOtherFields(t *testing.T) {
	type base struct{ ID int }
	type event struct {
		time.Time
		base
	}
	type summary struct {
		*sketch
		Count int
	}
	type outer struct{ summary }
	events := []event{{time.Unix(5, 0).UTC(), base{7}}}
	require.Equal(t, events, shuffled(t, events...))
	outers := []outer{{summary{&sketch{[]byte("s")}, 3}}, {summary{nil, 4}}}
	require.Equal(t, outers, shuffled(t, outers...))
}

func TestMarshalersAreNotCalledBehindNilPointers(t *testing.T) {
	s := sketch{[]byte("s")}
	rows := []*pair[sketch, [1]sketch]{nil, {s, [1]sketch{s}}, nil}
	require.Equal(t, rows, shuffled(t, rows...))
}

func TestAnyKindMayTravelByItsMethods(t *testing.T) {
	require.Equal(t, "hi", shuffled(t, hook(func() string { return "hi" }))[0]())
}

func TestMarshalerErrorsNameTheField(t *testing.T) {
	c := codecOf[pair[int, sketch]](t)
	_, err := c.Encode(make([]pair[int, sketch], 1))
	require.ErrorContains(t, err, "field Value: codec_test.sketch.MarshalBinary: not initialised")

	r, err := c.Reader(encode(t, pair[int, sketch]{Value: sketch{[]byte{}}}))
	require.NoError(t, err)
	require.ErrorContains(t, r.Read(make([]pair[int, sketch], 1), 0), "field Value: codec_test.sketch.UnmarshalBinary: no data")
}

type mutable struct {
	Text   string
	Bytes  []byte
	Lists  [][]int
	Map    map[string][]int
	Ptr    *[1]*int
	Sketch sketch
}

func newMutable() mutable {
	return mutable{"text", []byte{1}, [][]int{{1}}, map[string][]int{"a": {1}}, &[1]*int{new(1)}, sketch{[]byte{1}}}
}

func (m *mutable) scribble() {
	m.Bytes[0], m.Lists[0][0], m.Map["a"][0], *m.Ptr[0], m.Sketch.state[0] = 9, 9, 9, 9, 9
	m.Map["b"] = append(m.Map["a"], 9)
	m.Bytes, m.Lists[0], m.Sketch.state = append(m.Bytes, 9), append(m.Lists[0], 9), append(m.Sketch.state, 9)
	m.Lists = append(m.Lists, nil)
}

func TestRecordsAndRowsShareNothingMutable(t *testing.T) {
	rows := []mutable{newMutable(), newMutable()}
	rec := encode(t, rows...)
	rows[0].scribble()
	rows = read[mutable](t, rec)
	rows[0].scribble()
	require.Equal(t, newMutable(), rows[1])
	require.Equal(t, []mutable{newMutable(), newMutable()}, read[mutable](t, rec))
}

func TestDetachedValuesOwnTheirMemory(t *testing.T) {
	original := newMutable()
	detached := original
	codecOf[mutable](t).Detach(&detached)
	original.scribble()
	require.Equal(t, newMutable(), detached)
	require.NotSame(t, unsafe.StringData(original.Text), unsafe.StringData(detached.Text))
}

func TestFlatMeansNoPointersAnywhere(t *testing.T) {
	type skipping struct {
		Cache *int `weir:"-"`
	}
	require.True(t, codecOf[pair[[2]complex64, time.Duration]](t).Flat())
	require.False(t, codecOf[[1]string](t).Flat())
	require.False(t, codecOf[time.Time](t).Flat())
	require.False(t, codecOf[netip.Addr](t).Flat())
	require.False(t, codecOf[skipping](t).Flat())
}

func TestOversizedColumnsAreRefused(t *testing.T) {
	text, rows := strings.Repeat("x", 1<<20), make([]pair[int, string], 2048)
	for i := range rows {
		rows[i].Value = text
	}
	_, err := codecOf[pair[int, string]](t).Encode(rows)
	require.ErrorContains(t, err, "field Value: one record cannot hold 2 GiB")

	_, err = codecOf[[]struct{}](t).Encode([][]struct{}{make([]struct{}, math.MaxInt32), {{}}})
	require.ErrorContains(t, err, "2^31 elements")
}

func TestMapsEncodeInOneOrder(t *testing.T) {
	m := map[string]int{}
	for i := range 100 {
		m[count(i).Key] = i
	}
	first, err := codec.Marshal(nil, encode(t, m))
	require.NoError(t, err)
	second, err := codec.Marshal(nil, encode(t, m))
	require.NoError(t, err)
	require.Equal(t, first, second)
}

func TestMapsWhoseKeysCouldMergeAreRefused(t *testing.T) {
	now := time.Unix(1, 0)
	_, err := codecOf[map[time.Time]int](t).Encode([]map[time.Time]int{{now: 1, now.UTC(): 2}})
	require.ErrorContains(t, err, "call UTC on time keys")
}

func TestReadersOutliveTheirRecordAndCheckBounds(t *testing.T) {
	rec := throughIPC(t, encode(t, "a", "b"))
	r, err := codecOf[string](t).Reader(rec)
	require.NoError(t, err)
	rec.Release()
	dst := make([]string, 2)
	require.NoError(t, r.Read(dst, 0))
	require.Equal(t, []string{"a", "b"}, dst)
	require.EqualError(t, r.Read(dst, 1), "rows 1 to 3 are outside a record of 2")
	require.Error(t, r.Read(dst, -1))
}

func TestMarshalAppends(t *testing.T) {
	for _, n := range []int{1, 10_000} {
		rows := make([]int, n)
		data, err := codec.Marshal([]byte("head"), encode(t, rows...))
		require.NoError(t, err)
		require.Equal(t, "head", string(data[:4]))
		rec, err := codec.Unmarshal(data[4:])
		require.NoError(t, err)
		require.Equal(t, rows, read[int](t, rec))
	}
}

func TestCutStreamsAreRefused(t *testing.T) {
	rec := encode(t, count(1))
	data, err := codec.Marshal(nil, rec)
	require.NoError(t, err)
	const endMarker = 8
	for n := range len(data) - endMarker {
		_, err := codec.Unmarshal(data[:n])
		require.Error(t, err, "cut at %d", n)
	}
	_, err = codec.Unmarshal(codec.MarshalSchema(rec.Schema()))
	require.ErrorContains(t, err, "holds no record")
	_, err = codec.UnmarshalSchema([]byte("plain text"))
	require.ErrorContains(t, err, "not an Arrow IPC stream")
}

func TestPackedIntegersAreSmallAndReadBackWhole(t *testing.T) {
	type row struct {
		Small  int64
		Nested struct{ Edge int }
		Took   time.Duration
		Maybe  *int64
	}
	c, err := codec.For[row]()
	require.NoError(t, err)
	for edge, bits := range map[int]int{
		0: 8, 127: 8, -128: 8, 128: 16, -129: 16, math.MinInt16: 16, math.MaxInt16 + 1: 32,
		math.MinInt32: 32, math.MaxInt32: 32, math.MaxInt32 + 1: 64, math.MinInt32 - 1: 64, math.MinInt64: 64,
	} {
		want := make([]row, 2000)
		want[1999] = row{Small: -1, Nested: struct{ Edge int }{edge}, Took: 1, Maybe: new(int64(1))}
		record, err := c.Pack(want[:7], nil, want[7:])
		require.NoError(t, err)
		data, err := codec.Marshal(nil, record.NewSlice(1, 2000))
		require.NoError(t, err)
		record, err = codec.Unmarshal(data)
		require.NoError(t, err)
		require.Equal(t, fmt.Sprintf("struct<Edge: int%d>", bits), record.Schema().Field(1).Type.String())
		reader, err := c.Reader(record)
		require.NoError(t, err)
		got := make([]row, 1999)
		require.NoError(t, reader.Read(got, 0))
		require.Equal(t, want[1:], got)
	}
}
