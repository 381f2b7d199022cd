package codec_test

import (
	"encoding/json"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weirstream/weir/internal/codec"
)

type pair[K, V any] struct {
	Key   K
	Value V
}

type (
	label  string
	level  uint8
	moment time.Time
)

type scalars struct {
	B    bool
	I    int
	I8   int8
	I16  int16
	I32  int32
	I64  int64
	U    uint
	U8   uint8
	U16  uint16
	U32  uint32
	U64  uint64
	Ptr  uintptr
	F32  float32
	F64  float64
	C64  complex64
	C128 complex128
	S    label
	L    level
	D    time.Duration
	ID   [3]byte
}

type nested struct {
	Bytes   []byte
	Levels  []level
	Words   []string
	Grid    [][]int16
	Flags   []bool
	Points  [2]pair[string, *int32]
	None    [0]int
	Empty   struct{}
	Empties []struct{}
	Maybe   *struct{}
	Deep    ***string
	List    *[]int
	Row     *pair[[]string, [2]netip.Addr]
	Rows    []*pair[bool, []byte]
	Counts  map[string]int
	Set     map[pair[int8, string]]struct{}
	Tree    map[netip.Addr]map[bool]*[]string
	When    time.Time
	Whens   []*time.Time
	Moment  moment
	Addr    *netip.Addr
}

// arbitrary draws any value of T, with nils, empties and invalid UTF-8.
func arbitrary[T any]() *rapid.Generator[T] {
	return rapid.Custom(func(t *rapid.T) (v T) {
		rapid.Bool().Draw(t, "") // a generator must draw, even for struct{}
		fill(t, reflect.ValueOf(&v).Elem())
		return v
	})
}

var times = rapid.Custom(func(t *rapid.T) time.Time {
	return time.Unix(rapid.Int64().Draw(t, ""), rapid.Int64Range(0, 999_999_999).Draw(t, "")).UTC()
})

func fill(t *rapid.T, v reflect.Value) {
	bits := rapid.Uint64().Draw(t, "")
	switch {
	case v.Kind() == reflect.Struct && v.CanConvert(reflect.TypeFor[time.Time]()):
		v.Set(reflect.ValueOf(times.Draw(t, "")).Convert(v.Type()))
	case v.Type() == reflect.TypeFor[netip.Addr]():
		v.Set(reflect.ValueOf([]netip.Addr{{}, netip.AddrFrom4([4]byte{byte(bits)}), netip.MustParseAddr("fe80::1%a")}[bits%3]))
	case v.CanInt():
		v.SetInt(rapid.Int64().Draw(t, ""))
	case v.CanUint():
		v.SetUint(bits)
	case v.CanFloat():
		v.SetFloat(rapid.Float64().Draw(t, ""))
	case v.CanComplex():
		v.SetComplex(complex(rapid.Float64().Draw(t, ""), rapid.Float64().Draw(t, "")))
	case v.Kind() == reflect.Bool:
		v.SetBool(bits%2 == 1)
	case v.Kind() == reflect.String:
		v.SetString(string(rapid.SliceOfN(rapid.Byte(), 0, 5).Draw(t, "")))
	default:
		fillComposite(t, v, int(bits%4)-1)
	}
}

// fillComposite leaves v nil if n is negative.
func fillComposite(t *rapid.T, v reflect.Value, n int) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for _, f := range v.Fields() {
			fill(t, f)
		}
	case kind == reflect.Array:
		for i := range v.Len() {
			fill(t, v.Index(i))
		}
	case n < 0:
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(t, v.Index(i))
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range n {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(t, key)
			fill(t, value)
			v.SetMapIndex(key, value)
		}
	}
}

func codecOf[T any](t require.TestingT) *codec.Codec[T] {
	c, err := codec.For[T]()
	require.NoError(t, err)
	return c
}

func encode[T any](t require.TestingT, rows ...T) arrow.Record {
	rec, err := codecOf[T](t).Encode(rows)
	require.NoError(t, err)
	return rec
}

func read[T any](t require.TestingT, rec arrow.Record) []T {
	r, err := codecOf[T](t).Reader(rec)
	require.NoError(t, err)
	rows := make([]T, r.Len())
	require.NoError(t, r.Read(rows, 0))
	return rows
}

func throughIPC(t require.TestingT, rec arrow.Record) arrow.Record {
	data, err := codec.Marshal(nil, rec)
	require.NoError(t, err)
	rec, err = codec.Unmarshal(data)
	require.NoError(t, err)
	clear(data)
	return rec
}

func shuffled[T any](t require.TestingT, rows ...T) []T {
	return read[T](t, throughIPC(t, encode(t, rows...)))
}

func drawRange(t *rapid.T, n int) (from, to int) {
	from = rapid.IntRange(0, n).Draw(t, "from")
	return from, rapid.IntRange(from, n).Draw(t, "to")
}

func roundTrips[T any](t *testing.T) {
	t.Run(reflect.TypeFor[T]().String(), rapid.MakeCheck(func(t *rapid.T) {
		c, rows := codecOf[T](t), rapid.SliceOfN(arbitrary[T](), 0, 20).Draw(t, "rows")
		raw, err := c.AppendRaw([]byte{0}, rows)
		require.NoError(t, err)
		back, err := c.ReadRaw(rapid.SliceOfN(arbitrary[T](), 3, 3).Draw(t, "reused")[:0], raw[1:])
		require.NoError(t, err)
		clear(raw)
		require.Equal(t, rows, back)

		rec := encode(t, rows...)
		for range 2 {
			require.Equal(t, rows, read[T](t, throughIPC(t, rec)))
			from, to := drawRange(t, len(rows))
			rec, rows = rec.NewSlice(int64(from), int64(to)), rows[from:to]
			require.Equal(t, rows, read[T](t, rec))
			if rapid.Bool().Draw(t, "ipc") {
				rec = throughIPC(t, rec)
			}
		}
		for row, err := range codec.JSONRows(rec, 0, len(rows)) {
			require.NoError(t, err)
			require.True(t, json.Valid(row), "%s", row)
		}
		require.NoError(t, codec.Compatible(rec.Schema(), c.Schema()))
		require.NoError(t, codec.Compatible(c.Schema(), rec.Schema()))

		from, to := drawRange(t, len(rows))
		dirty := rapid.SliceOfN(arbitrary[T](), to-from, to-from).Draw(t, "dirty")
		r, err := c.Reader(rec)
		require.NoError(t, err)
		require.NoError(t, r.Read(dirty, from))
		require.Equal(t, rows[from:to], dirty)
		for i := range dirty {
			c.Detach(&dirty[i])
		}
		require.Equal(t, rows[from:to], dirty)
	}))
}

func TestValuesSurviveTheRawFormSlicingIPCAndDetaching(t *testing.T) {
	roundTrips[string](t)
	roundTrips[[]byte](t)
	roundTrips[struct{}](t)
	roundTrips[pair[struct{}, struct{}]](t)
	roundTrips[complex64](t)
	roundTrips[[0]string](t)
	roundTrips[time.Time](t)
	roundTrips[netip.Addr](t)
	roundTrips[map[int]*bool](t)
	roundTrips[*scalars](t)
	roundTrips[scalars](t)
	roundTrips[nested](t)
	roundTrips[[]*[2]pair[*bool, []string]](t)
}

func TestTimesFormatTheSameAfterAShuffle(t *testing.T) {
	want := []time.Time{
		{},
		time.Date(9999, 12, 31, 23, 59, 59, 999_999_999, time.UTC),
		time.Date(2024, 2, 29, 1, 2, 3, 4, time.FixedZone("IST", 19800)),
		time.Date(1800, 1, 1, 0, 0, 0, 0, time.FixedZone("", -17762)),
		time.Unix(1, 0),
	}
	got := shuffled(t, want...)
	for i := range want {
		require.True(t, want[i].Equal(got[i]))
		require.Equal(t, want[i].String(), got[i].String())
	}
	require.Zero(t, got[0])
	require.Same(t, got[2].Location(), shuffled(t, want[2])[0].Location())
}

func TestTimesKeepTheirLocation(t *testing.T) {
	local := time.Unix(1_700_000_000, 0)
	require.Same(t, time.Local, shuffled(t, local)[0].Location())
	require.Equal(t, 1, shuffled(t, map[time.Time]int{local: 1})[0][local])

	newYork, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	winter := time.Date(2024, 3, 9, 12, 0, 0, 0, newYork)
	require.Equal(t, "2024-03-10 12:00:00 -0400 EDT", shuffled(t, winter)[0].AddDate(0, 0, 1).String())
}

func TestTimesKeepTheirOffsetWhereTheirLocationDiffers(t *testing.T) {
	// A zone file of version 1, with no transitions and the one zone ABC, an hour east.
	file := "TZif" + strings.Repeat("\x00", 32) + "\x00\x00\x00\x01\x00\x00\x00\x04" + "\x00\x00\x0e\x10\x00\x00" + "ABC\x00"
	for _, name := range []string{"America/New_York", "Nowhere/Known"} {
		location, err := time.LoadLocationFromTZData(name, []byte(file))
		require.NoError(t, err)
		require.Equal(t, "1970-01-01 01:00:00 +0100 ABC", shuffled(t, time.Unix(0, 0).In(location))[0].String())
	}
}

func TestFloatsKeepTheirBits(t *testing.T) {
	for _, bits := range []uint64{1 << 63, 0x7ff0000000000001, 0xfff8000000000123} {
		require.Equal(t, bits, math.Float64bits(shuffled(t, math.Float64frombits(bits))[0]))
	}
}
