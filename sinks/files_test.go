package sinks_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/outboxtest"
	"github.com/weirstream/weir/sinks"
)

type sale struct {
	Region string    `json:"region"`
	Amount float64   `json:"amount"`
	At     time.Time `json:"-"`
}

func region(s sale) string { return s.Region }

// filesIn returns the paths of all files below dir, relative to it and sorted, and their contents.
func filesIn(t *testing.T, dir string) (paths, contents []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, path))
		paths, contents = append(paths, path), append(contents, string(content))
		return err
	}))
	return paths, contents
}

func TestFileNamesSortInCommitOrder(t *testing.T) {
	dir := t.TempDir()
	outbox := outboxtest.New(t, sinks.JSONLines[int](dir))
	for i := range 12 {
		outbox.Add(i)
	}
	driver := outbox.Open()
	for _, span := range [][2]uint64{{1, 1}, {2, 9}, {10, 12}} {
		driver.Publish(span[0], span[1])
	}
	paths, contents := filesIn(t, dir)
	require.Equal(t, outbox.Output.Checkpoint+"-1-000000000002.jsonl", paths[1])
	require.Equal(t, []string{"0\n", "1\n2\n3\n4\n5\n6\n7\n8\n", "9\n10\n11\n"}, contents)
}

func TestARepeatedDeliveryWritesOnlyWhatIsMissing(t *testing.T) {
	dir := t.TempDir()
	outbox := outboxtest.New(t, sinks.CSV[sale](dir).ByField("region", region))
	outbox.Add(sale{Region: "EU", Amount: 1}, sale{Region: "US", Amount: 2}, sale{Region: "EU", Amount: 3})
	outbox.Add(sale{Region: "US", Amount: 4})
	outbox.Open().Publish(1, 2)
	paths, want := filesIn(t, dir)
	require.Equal(t, []string{"region,amount\nEU,1\nEU,3\n", "region,amount\nUS,2\nUS,4\n"}, want)
	for _, lost := range paths {
		require.NoError(t, os.Remove(filepath.Join(dir, lost)))
		outbox.Open().Publish(1, 2)
		_, got := filesIn(t, dir)
		require.Equal(t, want, got)
	}
}

// deliver publishes raw parts, and then fails with cut if it is not nil.
func deliver[T any](t *testing.T, sink dstream.Sink[T], cut error, parts ...[]byte) error {
	t.Helper()
	publisher, err := sink.Open(t.Context(), dstream.Output{Checkpoint: "c"})
	require.NoError(t, err)
	return publisher.Publish(t.Context(), dstream.Delivery{First: 1, Parts: func(yield func(dstream.Part, error) bool) {
		for _, data := range parts {
			if !yield(dstream.Part{Data: data}, nil) {
				return
			}
		}
		if cut != nil {
			yield(dstream.Part{}, cut)
		}
	}})
}

func encode[T any](t *testing.T, sink dstream.Sink[T], rows ...T) []byte {
	t.Helper()
	part, err := sink.Encode(nil, rows)
	require.NoError(t, err)
	return part
}

func TestADeliveryThatCannotBeReadWritesNoFile(t *testing.T) {
	dir, cut := t.TempDir(), errors.New("the store is down")
	sink := sinks.JSONLines[sale](dir).ByField("region", region)
	part := encode(t, sink, sale{Region: "EU"}, sale{Region: "US"})
	require.ErrorIs(t, deliver(t, sink, cut, part), cut)
	require.ErrorContains(t, deliver(t, sink, nil, part[:len(part)-1]), "another layout")
	paths, _ := filesIn(t, dir)
	require.Empty(t, paths)
}

func TestRowsFromAnOlderBuildKeepTheirColumns(t *testing.T) {
	dir := t.TempDir()
	older, newer := sinks.CSV[struct{ Region string }](dir), sinks.CSV[sale](dir)
	require.NoError(t, deliver(t, newer, nil, encode(t, older, struct{ Region string }{"EU"}), encode(t, newer, sale{})))
	_, contents := filesIn(t, dir)
	require.Equal(t, []string{"Region\nEU\n", "region,amount\n,0\n"}, contents)
}

func TestAFieldCannotLeadOutOfItsFolder(t *testing.T) {
	awkward := []string{"", ".", "..", "../../x", "/etc", `..\x`, "a\x00", "EU", "eu", "c:", strings.Repeat("é", 500)}
	root := t.TempDir()
	outbox := outboxtest.New(t, sinks.JSONLines[string](filepath.Join(root, "out")).ByField("k", strings.Clone))
	outbox.Open().Publish(1, outbox.Add(awkward...))
	paths, _ := filesIn(t, root)
	require.Len(t, paths, len(awkward))
	for _, path := range paths {
		require.Regexp(t, `^out/k=[\w%~.-]*/[\w-]+\.jsonl$`, path)
	}
}

func TestFoldersByTimeAreInUTC(t *testing.T) {
	dir := t.TempDir()
	at := func(s sale) time.Time { return s.At }
	outbox := outboxtest.New(t, sinks.JSONLines[sale](dir).ByTime("2006-01-02/15", at).ByField("region", region))
	late := time.Date(2026, 1, 31, 23, 0, 0, 0, time.FixedZone("", -2*3600))
	outbox.Open().Publish(1, outbox.Add(sale{Region: "New York", At: late}))
	require.DirExists(t, filepath.Join(dir, "2026-02-01", "01", "region=New%20York"))
}

func refusal[T any](t *testing.T, sink dstream.Sink[T]) error {
	_, err := sink.Open(t.Context(), dstream.Output{})
	return err
}

func TestAnUnusableOutputIsRefusedAtOpen(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "file"), nil, 0o600))
	require.ErrorContains(t, refusal(t, sinks.JSONLines[int](filepath.Join(dir, "file"))), "must be a folder")
	require.ErrorContains(t, refusal(t, sinks.JSONLines[int]("")), "needs a folder")
	require.ErrorContains(t, refusal(t, sinks.JSONLines[int](dir).RollAge(0)), "positive")
	require.ErrorContains(t, refusal(t, sinks.JSONLines[time.Time](dir).ByTime("../2006", time.Time.UTC)), "not a path within")
	require.ErrorContains(t, refusal(t, sinks.CSV[struct{}](dir)), "no exported field")
	require.ErrorContains(t, refusal(t, sinks.CSV[int](dir, sinks.Delimiter('"'))), "delimiter")
	require.ErrorContains(t, refusal(t, sinks.Webhook[int]("localhost/hook")), "write http://")
	require.ErrorContains(t, refusal(t, sinks.Func[struct{ hidden int }]("f", nil)), "hidden")
}

func writtenAsCSV[T any](t *testing.T, options []sinks.CSVOption, rows ...T) string {
	t.Helper()
	dir := t.TempDir()
	out := outboxtest.New(t, sinks.CSV[T](dir, options...))
	out.Open().Publish(1, out.Add(rows...))
	names, err := filepath.Glob(filepath.Join(dir, "*.csv"))
	require.NoError(t, err)
	content, err := os.ReadFile(names[0])
	require.NoError(t, err)
	return string(content)
}

func TestCSVWritesEveryKindOfField(t *testing.T) {
	type base struct{ ID uint8 }
	type row struct {
		base
		Note  string `csv:"note" json:"ignored"`
		Delta int
		At    time.Time
		Took  time.Duration
		Limit *float32
		Peer  netip.Addr
		Tags  []string
		Skip  bool `csv:"-"`
	}
	at := time.Date(2026, 1, 31, 12, 0, 0, 5, time.UTC)
	full := row{base{1}, "a,\"b\"\n", -2, at, time.Minute, new(float32(0.1)), netip.IPv6Loopback(), []string{"<x>"}, true}
	text := writtenAsCSV(t, nil, full, row{})
	require.Equal(t, `ID,note,Delta,At,Took,Limit,Peer,Tags
1,"a,""b""
",-2,2026-01-31T12:00:00.000000005Z,1m0s,0.1,::1,"[""<x>""]"
0,,0,0001-01-01T00:00:00Z,0s,,,
`, text)

	full.Skip = false
	var got []row
	require.NoError(t, formats.CSV[row]().Scan(strings.NewReader(text), func(rows []row, bad []formats.BadRecord) error {
		require.Empty(t, bad)
		got = append(got, rows...)
		return nil
	}))
	require.Equal(t, []row{full, {}}, got, "the CSV format reads it back")
}

func TestCSVTextStaysTextInASpreadsheet(t *testing.T) {
	rows := []string{"=1+1", "@x", "+cmd", "-2+3", "\t=1", "-5", ""}
	require.Equal(t, "value\n'=1+1\n'@x\n'+cmd\n'-2+3\n'\t=1\n-5\n\"\"\n",
		writtenAsCSV(t, nil, rows...))
	require.Equal(t, "value\n=1+1\n", writtenAsCSV(t, []sinks.CSVOption{sinks.Verbatim()}, rows[0]))
}

func requireStandardJSON[T any](t *testing.T, rows ...T) {
	t.Helper()
	var want bytes.Buffer
	encoder := json.NewEncoder(&want)
	encoder.SetEscapeHTML(false)
	for _, row := range rows {
		require.NoError(t, encoder.Encode(row))
	}
	require.Equal(t, want.String(), string(encode(t, sinks.Console[T](), rows...)))
}

func TestJSONIsThatOfTheStandardLibraryWithoutHTMLEscapes(t *testing.T) {
	type pointer struct{ P *int }
	type table struct{ M map[string]*sale }
	requireStandardJSON(t, "<a href='x'>&", "é\n\x00", "")
	requireStandardJSON(t, &sale{Region: "<", Amount: 1e21}, nil)
	requireStandardJSON(t, pointer{new(1)}, pointer{})
	requireStandardJSON(t, &pointer{new(1)}, &pointer{}, nil)
	requireStandardJSON(t, table{map[string]*sale{"b": {}, "a": nil}}, table{})
	requireStandardJSON(t, map[string]int{"a": 1}, nil)
	requireStandardJSON(t, []byte("a"), nil)
	requireStandardJSON(t, [1]*int{new(1)}, [1]*int{})
	requireStandardJSON(t, time.Unix(1, 0).UTC())
	requireStandardJSON(t, new(time.Unix(1, 0).UTC()), nil)
	requireStandardJSON(t, json.RawMessage("{\n\"a\": 1}"))
	_, err := sinks.Console[float64]().Encode(nil, []float64{math.NaN()})
	require.ErrorContains(t, err, "NaN")
}
