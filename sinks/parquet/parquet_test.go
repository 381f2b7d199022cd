package parquet

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/columnar"
	"github.com/weirstream/weir/internal/outboxtest"
)

type item struct {
	SKU   string  `json:"sku"`
	Price float64 `json:"price"`
}

type order struct {
	ID    uint64           `json:"id"`
	Paid  bool             `json:"paid"`
	At    time.Time        `json:"at"`
	Note  *string          `json:"note"`
	Items []item           `json:"items"`
	Stock map[string]int32 `json:"stock"`
}

func orders(n int) []order {
	rows := make([]order, n)
	for i := range rows {
		rows[i] = order{ID: 1<<63 + uint64(i), Paid: i%3 == 0, At: time.Unix(1.7e9+int64(i), 0).UTC()}
		if i%2 == 0 {
			rows[i].Note = new("née " + strconv.Itoa(i))
			rows[i].Items = slices.Repeat([]item{{"a", 1.5}}, 1+i%3)
			rows[i].Stock = map[string]int32{"north": int32(-i)}
		}
	}
	return rows
}

// publish returns the path of a file with the rows, which were committed in several parts.
func publish[T any](t *testing.T, rows []T) string {
	dir := t.TempDir()
	outbox := outboxtest.New(t, Files[T](dir))
	var last uint64
	for part := range slices.Chunk(rows, len(rows)/7) {
		last = outbox.Add(part...)
	}
	outbox.Open().Publish(1, last)
	paths, err := filepath.Glob(filepath.Join(dir, "*.parquet"))
	require.NoError(t, err)
	require.Len(t, paths, 1)
	return paths[0]
}

func read[T any](t *testing.T, path string) (all []T) {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, columnar.Parquet[T]().Scan(bytes.NewReader(content), func(rows []T, bad []formats.BadRecord) error {
		require.Empty(t, bad)
		all = append(all, rows...)
		return nil
	}))
	return all
}

func TestRowsAreReadBack(t *testing.T) {
	want := orders(3000)
	require.Equal(t, want, read[order](t, publish(t, want)))
}

func TestNoRowIsLostBetweenRowGroups(t *testing.T) {
	type row struct {
		N    int32
		Even *bool
	}
	want := make([]row, groupRows+5000)
	for i := range want {
		want[i].N = int32(i)
		if i%2 == 0 {
			want[i].Even = new(true)
		}
	}
	same := func(a, b row) bool { return a.N == b.N && (a.Even == nil) == (b.Even == nil) }
	require.True(t, slices.EqualFunc(want, read[row](t, publish(t, want)), same))
}

func TestPyArrowReadsTheSameRows(t *testing.T) {
	python := os.Getenv("WEIR_TEST_PYTHON")
	if python == "" {
		t.Skip("set WEIR_TEST_PYTHON to a Python that has pyarrow")
	}
	const script = `
import json, sys, pyarrow.parquet
table = pyarrow.parquet.ParquetFile(sys.argv[1]).read()
table.validate(full=True)
print(json.dumps(table.to_pylist(maps_as_pydicts="strict"), default=lambda time: time.isoformat()))`
	want := orders(3000)
	cmd := exec.Command(python, "-c", script, publish(t, want))
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	require.NoError(t, err)
	var got []order
	require.NoError(t, json.Unmarshal(output, &got))
	for i := range got {
		got[i].At = got[i].At.UTC()
	}
	require.Equal(t, want, got)
}

// A fullDisk takes so many bytes and no more.
type fullDisk struct{ room int }

func (d *fullDisk) Write(p []byte) (int, error) {
	if d.room -= len(p); d.room < 0 {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

func TestEveryFailedWriteIsReported(t *testing.T) {
	f := newFormat[order]()
	chunk, err := f.Encode(nil, orders(1000))
	require.NoError(t, err)
	chunks := slices.Values([][]byte{chunk})
	var whole strings.Builder
	require.NoError(t, f.Write(&whole, f.header, chunks))
	for room := whole.Len() - 1; room >= 0; room -= 1000 {
		require.ErrorIs(t, f.Write(&fullDisk{room}, f.header, chunks), io.ErrShortWrite, "with room for %d", room)
	}
}

func TestATypeWithNoColumnsIsRefusedAtOpen(t *testing.T) {
	_, err := Files[struct{ C chan int }](t.TempDir()).Open(t.Context(), dstream.Output{})
	require.ErrorContains(t, err, "chan int")
}
