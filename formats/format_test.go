package formats_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
)

func scanAll[T any](format formats.Format[T], r io.Reader) (rows []T, bad []formats.BadRecord, err error) {
	err = format.Scan(r, func(r []T, b []formats.BadRecord) error {
		rows, bad = append(rows, r...), append(bad, b...)
		return nil
	})
	return rows, bad, err
}

// read scans text whole and a byte at a time, which must come to the same.
func read[T any](t testing.TB, format formats.Format[T], text string) ([]T, []formats.BadRecord, error) {
	rows, bad, err := scanAll(format, strings.NewReader(text))
	slowRows, slowBad, slowErr := scanAll(format, iotest.OneByteReader(strings.NewReader(text)))
	require.Equal(t, rows, slowRows)
	require.Equal(t, fmt.Sprint(bad, err), fmt.Sprint(slowBad, slowErr))
	return rows, bad, err
}

func readClean[T any](t testing.TB, format formats.Format[T], text string) []T {
	rows, bad, err := read(t, format, text)
	require.NoError(t, err, text)
	require.Empty(t, bad, text)
	return rows
}

func TestLinesKeepsBlankLinesAndDropsEndings(t *testing.T) {
	require.Equal(t, []string{"a", "", " b\rc", "d"}, readClean(t, formats.Lines(), "\ufeffa\r\n\n b\rc\nd"))
	require.Equal(t, []string{"é"}, readClean(t, formats.Lines(), "\xfe\xff\x00\xe9\x00\n"))
	require.Empty(t, readClean(t, formats.Lines(), ""))
}

func TestLinesThatEndInCRAreNotTakenForOneRecord(t *testing.T) {
	for _, format := range []formats.Format[string]{formats.Lines(), formats.StringFunc(func(record string) (string, error) { return record, nil })} {
		_, _, err := read(t, format, "a\rb\r")
		require.ErrorContains(t, err, "end in CR alone")
		require.Equal(t, []string{"a\rb", "c"}, readClean(t, format, "a\rb\nc"))
	}
}

func TestABadRecordHasItsPlaceAndBytes(t *testing.T) {
	rows, bad, err := read(t, formats.Lines(), "a\ncaf\xe9\nb\n")
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b"}, rows)
	require.Len(t, bad, 1)
	require.Equal(t, "stdin:2", bad[0].Position("stdin"))
	require.EqualValues(t, 2, bad[0].Offset)
	require.Equal(t, "caf\xe9", string(bad[0].Raw))
	require.ErrorContains(t, bad[0].Err, "UTF-8")
}

func TestRowsComeInVectorsAndStayValid(t *testing.T) {
	want := make([]string, 100_000)
	for i := range want {
		want[i] = strconv.Itoa(i)
	}
	var got []string
	err := formats.Lines().Scan(strings.NewReader(strings.Join(want, "\n")), func(rows []string, _ []formats.BadRecord) error {
		require.LessOrEqual(t, len(rows), 1024)
		got = append(got, rows...)
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestEachRecordIsDecodedOnceAndKeepsItsPlace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	var wantCalls, wantRows, wantBad []string
	for line := 1; line <= 60_000; line++ { // several buffers
		record := fmt.Sprint([]string{"good", "good", "good", " indented", "bad"}[random.IntN(5)], line)
		switch {
		case random.IntN(10) == 0:
			record = strings.Repeat(" ", random.IntN(2))
		case strings.HasPrefix(record, "bad"):
			wantCalls, wantBad = append(wantCalls, record), append(wantBad, fmt.Sprint(line, text.Len(), record))
		default:
			wantCalls, wantRows = append(wantCalls, record), append(wantRows, record)
		}
		text.WriteString(record + []string{"\n", "\r\n"}[random.IntN(2)])
	}
	var calls, gotBad []string
	rows, bad, err := scanAll(formats.StringFunc(func(record string) (string, error) {
		if calls = append(calls, record); strings.HasPrefix(record, "bad") {
			return record, errors.New("refused")
		}
		return record, nil
	}), strings.NewReader(text.String()))
	require.NoError(t, err)
	for _, b := range bad {
		gotBad = append(gotBad, fmt.Sprint(b.Line, b.Offset, string(b.Raw)))
	}
	require.Equal(t, wantCalls, calls)
	require.Equal(t, wantRows, rows)
	require.Equal(t, wantBad, gotBad)
}

func TestASlowStreamAddsNoLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type row struct{ A string }
		r, w := io.Pipe()
		var got []row
		done := make(chan error)
		go func() {
			done <- formats.CSV[row]().Scan(r, func(rows []row, _ []formats.BadRecord) error {
				got = append(got, rows...)
				return nil
			})
		}()
		for i, text := range []string{"a\n", "1\n", "\"2\"\r\n3", "\ncut sho"} {
			_, err := io.WriteString(w, text)
			require.NoError(t, err)
			synctest.Wait()
			require.Len(t, got, i)
		}
		w.CloseWithError(io.ErrClosedPipe)
		require.ErrorIs(t, <-done, io.ErrClosedPipe)
		require.Equal(t, []row{{"1"}, {"2"}, {"3"}}, got)
	})
}

func TestATransientErrorIsNoBadRecord(t *testing.T) {
	format := formats.Func(func([]byte) (int, error) {
		return 0, fmt.Errorf("looking up: %w", dstream.Transient(io.ErrNoProgress))
	})
	_, bad, err := read(t, format, "a\n")
	require.Empty(t, bad)
	require.True(t, dstream.IsTransient(err))
	_, err = format.NewDecoder()([]byte("a"))
	require.True(t, dstream.IsTransient(err))
	require.NoError(t, dstream.Transient(nil))
}

func TestValidateMendsOrRefusesRows(t *testing.T) {
	format := formats.StringFunc(strconv.Atoi).Validate(func(n *int) error {
		if *n *= 2; *n < 0 {
			return errors.New("negative")
		}
		return nil
	})
	rows, bad, err := read(t, format, "1\n\n-1\nx\n2")
	require.NoError(t, err)
	require.Equal(t, []int{2, 4}, rows)
	require.Equal(t, []int64{3, 4}, []int64{bad[0].Line, bad[1].Line})
}

func benchmark[T any](b *testing.B, format formats.Format[T], header string, line func(i int) string) {
	const lines = 50_000
	var text strings.Builder
	text.WriteString(header)
	for i := range lines {
		text.WriteString(line(i))
	}
	b.SetBytes(int64(text.Len()))
	b.ReportAllocs()
	for b.Loop() {
		decoded := 0
		require.NoError(b, format.Scan(strings.NewReader(text.String()), func(rows []T, _ []formats.BadRecord) error {
			decoded += len(rows)
			return nil
		}))
		require.Equal(b, lines, decoded)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*lines), "ns/row")
}

func BenchmarkLines(b *testing.B) {
	benchmark(b, formats.Lines(), "", func(i int) string { return strings.Repeat("a word ", 8+i%5) + "\n" })
}

func BenchmarkJSON(b *testing.B) {
	type event struct {
		Ad   string `json:"ad_id"`
		Type string `json:"event_type"`
		Time int64  `json:"event_time"`
	}
	benchmark(b, formats.JSON[event](), "", func(i int) string {
		return fmt.Sprintf(`{"user_id":"%036d","page_id":"%036d","ad_id":"%036d","ad_type":"banner","event_type":"view","event_time":%d,"ip_address":"192.0.2.%d"}`+"\n",
			i, i, i, 1_700_000_000_000+i, i%255)
	})
}

func BenchmarkCSV(b *testing.B) {
	type row struct {
		ID     int
		Region string
		Amount float64
	}
	benchmark(b, formats.CSV[row](), "id,region,product,amount\n", func(i int) string { return fmt.Sprintf("%d,Europe,Large widget,%d.25\n", i, i%999) })
}
