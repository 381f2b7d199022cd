package columnar_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/columnar"
	"github.com/weirstream/weir/internal/files"
	"github.com/weirstream/weir/internal/portable"
	"github.com/weirstream/weir/internal/scan"
)

func read[T any](format formats.Format[T], data []byte) (rows []T, bad []formats.BadRecord, err error) {
	err = format.Scan(bytes.NewReader(data), func(r []T, b []formats.BadRecord) error {
		rows, bad = append(rows, r...), append(bad, b...)
		return nil
	})
	return rows, bad, err
}

// fromPyarrow runs a test on each file that testdata/make.py wrote.
func fromPyarrow[T any](t *testing.T, test func(*testing.T, formats.Format[T], []byte)) {
	for name, format := range map[string]formats.Format[T]{
		"snappy.parquet": columnar.Parquet[T](), "zstd-v2.parquet": columnar.Parquet[T](),
		"file.arrow": columnar.Arrow[T](), "stream.arrows": columnar.Arrow[T](),
		"delta.parquet": columnar.Parquet[T](), "views.arrow": columnar.Arrow[T](),
	} {
		data, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(t, err)
		t.Run(name, func(t *testing.T) { test(t, format, data) })
	}
}

func writeParquet[T any](t testing.TB, rows []T, groupRows int64, options ...parquet.WriterProperty) []byte {
	mapping, err := portable.NewMapping[T]()
	require.NoError(t, err)
	record, err := mapping.Record(rows)
	require.NoError(t, err)
	var out bytes.Buffer
	properties := parquet.NewWriterProperties(append(options, parquet.WithMaxRowGroupLength(groupRows))...)
	w, err := pqarrow.NewFileWriter(mapping.Schema(), &out, properties, pqarrow.DefaultWriterProps())
	require.NoError(t, err)
	require.NoError(t, w.Write(record))
	require.NoError(t, w.Close())
	return out.Bytes()
}

type place struct{ City string }

type order struct {
	OrderID int
	Region  string
	Note    *string
	Price   float64
	At      time.Time
	Day     *time.Time
	Paid    bool
	Tags    []string
	Sizes   map[string]uint8
	ShipTo  *place
	Absent  int `parquet:",optional"`
}

func TestFilesFromPyarrowAreRead(t *testing.T) {
	at := time.Date(2024, 1, 2, 3, 4, 5, 6000, time.UTC)
	day := func(y int, m time.Month, d int) *time.Time { return new(time.Date(y, m, d, 0, 0, 0, 0, time.UTC)) }
	want := []order{
		{1, "EU", new("größe"), 12.5, at, day(2024, 1, 2), true, []string{"a", "b"}, map[string]uint8{"s": 1}, &place{"Oslo"}, 0},
		{2, "US", nil, -0.25, at, nil, false, []string{}, nil, nil, 0},
		{3, "EU", new(""), 3, at, day(1969, 12, 31), true, nil, map[string]uint8{}, &place{"Rome"}, 0},
	}
	fromPyarrow(t, func(t *testing.T, format formats.Format[order], data []byte) {
		rows, bad, err := read(format, data)
		require.NoError(t, err)
		require.Empty(t, bad)
		require.Equal(t, want, rows)

		_, _, err = read(format, data[:len(data)-3])
		require.ErrorIs(t, err, scan.ErrIncomplete)
	})
}

func TestADurationKeepsItsUnit(t *testing.T) {
	type row struct{ Took time.Duration }
	fromPyarrow(t, func(t *testing.T, format formats.Format[row], data []byte) {
		rows, _, err := read(format, data)
		require.NoError(t, err)
		require.Equal(t, 2*time.Second, rows[0].Took)
	})
}

func TestARowThatDoesNotFitIsBadAlone(t *testing.T) {
	type row struct {
		OrderID int
		Day     time.Time
	}
	fromPyarrow(t, func(t *testing.T, format formats.Format[row], data []byte) {
		rows, bad, err := read(format.Validate(func(r *row) error {
			if r.OrderID == 3 {
				return errors.New("refused")
			}
			return nil
		}), data)
		require.NoError(t, err)
		require.Len(t, rows, 1)
		require.Len(t, bad, 2)
		require.ErrorContains(t, bad[0].Err, "column Day: the value is null")
		require.Contains(t, string(bad[0].Raw), `"Order ID":2`)
		require.Equal(t, []int64{2, 3}, []int64{bad[0].Line, bad[1].Line})
	})
}

func TestAFileThatDoesNotFitIsRefusedWhole(t *testing.T) {
	fromPyarrow(t, func(t *testing.T, format formats.Format[struct{ Region int }], data []byte) {
		_, _, err := read(format, data)
		require.ErrorContains(t, err, "column Region: its type")
		_, _, err = read(format, []byte("region\nEU\n"))
		require.ErrorContains(t, err, "it is not a")
	})
	fromPyarrow(t, func(t *testing.T, format formats.Format[struct{ Region, Colour string }], data []byte) {
		_, _, err := read(format, data)
		require.ErrorContains(t, err, `no column ["Colour"]`)
	})
}

func TestMappedRowsComeBack(t *testing.T) {
	type row struct {
		order
		Small  int8
		Big    uint64
		Ratio  float32
		Took   time.Duration
		Raw    []byte
		Host   netip.Addr
		Visits []place
	}
	want := []row{{
		order{1, "EU", new("x"), 1.5, time.UnixMicro(1e15).UTC(), new(time.Time), true, []string{"a"}, map[string]uint8{"b": 2, "a": 1}, &place{"Oslo"}, 7},
		-8, 1 << 63, 0.5, time.Hour, []byte{0xff}, netip.MustParseAddr("192.0.2.1"), []place{{"Rome"}, {"Bern"}},
	}, {}}
	rows, bad, err := read(columnar.Parquet[row](), writeParquet(t, want, 10))
	require.NoError(t, err)
	require.Empty(t, bad)
	require.Equal(t, want, rows)
}

func TestAMappingRefusesWhatParquetCannotStore(t *testing.T) {
	type node struct{ Next *node }
	_, err := portable.NewMapping[node]()
	require.ErrorContains(t, err, "contains itself")
	_, err = portable.NewMapping[struct{ Z complex64 }]()
	require.ErrorContains(t, err, "column Z")
	mapping, err := portable.NewMapping[place]()
	require.NoError(t, err)
	_, err = mapping.Record([]place{{"\xff"}})
	require.ErrorContains(t, err, "not UTF-8")
}

type event struct {
	ID   int
	Name string
}

func events(n int) []event {
	rows := make([]event, n)
	for i := range rows {
		rows[i] = event{i, fmt.Sprint("event ", i)}
	}
	return rows
}

type collector struct{ rows []event }

func (c *collector) Emit(rows []event) error           { c.rows = append(c.rows, rows...); return nil }
func (c *collector) Reject(d dstream.DeadLetter) error { return errors.New(d.Error) }

func TestTheFileSourceAwaitsAParquetFileAndReadsItByRowGroups(t *testing.T) {
	want := events(60_000)
	data, path := writeParquet(t, want, 20_000), filepath.Join(t.TempDir(), "a.parquet")
	source := files.New(path, scan.Format[event](columnar.Parquet[event]()).Spec(), files.Defaults())
	var at dstream.Positions[files.Position]
	var got collector
	for _, step := range []struct{ written, rows int }{{2, 0}, {len(data) / 2, 0}, {len(data), 40_000}, {0, 60_000}, {0, 60_000}} {
		if step.written > 0 {
			require.NoError(t, os.WriteFile(path, data[:step.written], 0o600))
		}
		offer, err := source.Plan(t.Context(), &at, dstream.Limits{Bytes: 1 << 30, Rows: 30_000, Tasks: 2, Now: time.Now()})
		require.NoError(t, err)
		for _, split := range offer.Splits {
			require.NoError(t, source.Read(t.Context(), split.Range, &got))
		}
		require.Len(t, got.rows, step.rows)
	}
	require.Equal(t, want, got.rows)
}

func TestDeltasWithNullsAreReadPastTheFirstStep(t *testing.T) {
	type row struct{ N *int64 }
	want := make([]row, 9000)
	for i := 0; i < len(want); i += 3 {
		want[i].N = new(int64(i))
	}
	data := writeParquet(t, want, 9000, parquet.WithDictionaryDefault(false), parquet.WithEncoding(parquet.Encodings.DeltaBinaryPacked))
	rows, bad, err := read(columnar.Parquet[row](), data)
	require.NoError(t, err)
	require.Empty(t, bad)
	require.Equal(t, want, rows)
}

func TestACorruptRowGroupIsSetAside(t *testing.T) {
	want := events(200)
	data := writeParquet(t, want, 100)
	clear(data[4:40])
	rows, bad, err := read(columnar.Parquet[event](), data)
	require.NoError(t, err)
	require.Equal(t, want[100:], rows)
	require.Len(t, bad, 1)
	require.ErrorContains(t, bad[0].Err, "cannot be read")
}

const benchRows = 100_000

func BenchmarkParquet(b *testing.B) {
	benchmark(b, columnar.Parquet[event](), writeParquet(b, events(benchRows), benchRows))
}

func BenchmarkArrow(b *testing.B) {
	mapping, err := portable.NewMapping[event]()
	require.NoError(b, err)
	record, err := mapping.Record(events(benchRows))
	require.NoError(b, err)
	var out bytes.Buffer
	w := ipc.NewWriter(&out, ipc.WithSchema(mapping.Schema()))
	require.NoError(b, errors.Join(w.Write(record), w.Close()))
	benchmark(b, columnar.Arrow[event](), out.Bytes())
}

func benchmark(b *testing.B, format formats.Format[event], data []byte) {
	for b.Loop() {
		require.NoError(b, format.Scan(bytes.NewReader(data), func([]event, []formats.BadRecord) error { return nil }))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchRows), "ns/row")
}
