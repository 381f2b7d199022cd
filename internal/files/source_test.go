package files_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/files"
	"github.com/weirstream/weir/internal/scan"
)

func TestAMissingInputIsNamedAtTheFirstPlan(t *testing.T) {
	for input, message := range map[string]string{
		"nowhere":       "does not exist",
		"nowhere/*.txt": "does not exist",
		"*.csv":         "no file matches",
		"a[":            "not a valid pattern",
		".":             "holds only folders",
	} {
		j := textJob(t, input)
		j.write("sub/a.txt", "a\n")
		j.limits.Draining = true
		_, err := j.source.Plan(t.Context(), j.at, j.limits)
		require.ErrorContains(t, err, message)
		require.ErrorContains(t, err, j.path(input))
	}
}

func TestPathsSelectFiles(t *testing.T) {
	for input, want := range map[string][]string{
		"in [1]":          {"a.txt", "b.csv"},
		"in [1]/*.txt":    {"a.txt"},
		"in [1]/**/*.txt": {"a.txt", "sub/c.txt"},
		"in [1]/**":       {"a.txt", "b.csv", "sub/c.txt"},
		"in [1]/.d.txt":   {".d.txt"},
		"in [1]/*.tmp":    {"e.tmp"},
	} {
		j := textJob(t, input)
		for _, name := range []string{"a.txt", "b.csv", "sub/c.txt", ".d.txt", "e.tmp", "f.txt.part", ".git/g.txt"} {
			j.write("in [1]/"+name, name+"\n")
		}
		j.restart()
		require.ElementsMatch(t, want, j.drain(), input)
	}
}

func TestFilesMovedInAreReadWhateverTheirTime(t *testing.T) {
	j := textJob(t, ".")
	require.Empty(t, j.batch())
	for _, age := range []time.Duration{-200 * time.Hour, 200 * time.Hour} {
		j.write(".new", age.String()+"\n")
		require.NoError(t, os.Chtimes(j.path(".new"), time.Time{}, time.Now().Add(age)))
		j.rename(".new", age.String())
		require.Equal(t, []string{age.String()}, j.batch())
		j.restart()
	}
	require.Empty(t, j.drain())
}

func TestAHalfWrittenLineIsHeld(t *testing.T) {
	j := textJob(t, ".")
	j.write("upload", "one\ntw")
	require.Equal(t, []string{"one"}, j.batch())
	require.Empty(t, j.after(10*time.Second))
	j.append("upload", "o\nthree")
	j.rename("upload", "done.txt")
	require.Equal(t, []string{"two"}, j.batch())
	require.Empty(t, j.after(29*time.Second))
	require.Equal(t, []string{"three"}, j.after(time.Second))

	j.append("done.txt", "\r\nfour")
	require.Equal(t, []string{"four"}, j.drain())
	require.Empty(t, j.dead)

	j.append("done.txt", "teen\nfive\n")
	require.Equal(t, []string{"five"}, j.batch())
	require.Equal(t, "teen", string(j.dead[0].Raw))
	require.Equal(t, j.path("done.txt:4"), j.dead[0].Position)
}

func TestADrainTakesWhatExistedAtItsStart(t *testing.T) {
	j := textJob(t, ".")
	j.limits.Bytes, j.limits.Draining = 1, true
	j.write("a", "one\ntwo\nthr")
	require.Equal(t, []string{"one"}, j.batch())
	j.append("a", "ee\n")
	j.write("b", "late\n")
	require.Equal(t, []string{"two"}, j.drain())
	require.Equal(t, []string{"three", "late"}, j.drain())
}

func TestEncodingsAndCompression(t *testing.T) {
	const text = "größe\r\n\r\nlast"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for _, saved := range []string{text, "\ufeff" + text, utf16} {
		for _, data := range []string{saved, gzipped(saved), zstded(saved), gzipped(saved[:4]) + gzipped(saved[4:])} {
			j := textJob(t, ".")
			j.write("a", data)
			require.Equal(t, []string{"größe", "", "last"}, j.drain())
			require.Empty(t, j.drain())
		}
	}
}

func TestAGrowingArchiveIsAwaited(t *testing.T) {
	rows, text := numbered(0, 1000)
	for _, pack := range []func(string) string{gzipped, zstded} {
		j := textJob(t, ".")
		data := pack(text)
		for _, n := range []int{1, 3, 5, 100, len(data) - 1} {
			j.write("a.gz", data[:n])
			require.Empty(t, j.after(time.Second))
		}
		j.write("a.gz", data)
		require.Equal(t, rows, j.batch())
		j.append("a.gz", pack("more\n"))
		require.Equal(t, []string{"more"}, j.batch())
		require.Empty(t, j.dead)
	}
}

func TestAFaultyFileIsSetAsideByNameOnce(t *testing.T) {
	_, text := numbered(0, 1000)
	corrupt := []byte(gzipped(text))
	corrupt[len(corrupt)-6]++
	for data, message := range map[string]string{
		string(corrupt):     "checksum",
		gzipped(text)[:200]: "cut short",
		"PK\x03\x04\nabc\n": "workbook",
	} {
		j := textJob(t, ".")
		j.write("bad", data)
		j.write("good", "fine\n")
		require.Equal(t, []string{"fine"}, j.drain())
		require.Empty(t, j.drain())
		require.Len(t, j.dead, 1)
		require.Equal(t, j.path("bad"), j.dead[0].Position)
		require.Contains(t, j.dead[0].Error, message)

		j.write("bad", gzipped("mended\n"))
		require.Equal(t, []string{"mended"}, j.drain())
	}
}

func TestALineOverTheLimitIsRejectedAlone(t *testing.T) {
	j := textJob(t, ".")
	long := strings.Repeat("x", 16<<20)
	j.write("a", long+"\n"+strings.Repeat("y", scan.MaxRecord+100)+"\nnext\n")
	rows := j.drain()
	require.Len(t, rows, 2)
	require.True(t, rows[0] == long && rows[1] == "next")
	require.Len(t, j.dead, 1)
	require.Equal(t, j.path("a:2"), j.dead[0].Position)
	require.Contains(t, j.dead[0].Error, "32 MiB")
}

func TestALargeFileIsSharedEquallyAmongTasks(t *testing.T) {
	const bad = "line 000000000200000"
	j := newJob(t, ".", formats.StringFunc(func(line string) (string, error) {
		if line == bad {
			return "", errors.New("refused")
		}
		return line, nil
	}))
	rows, text := numbered(0, 250_000)
	j.write("a", text)
	j.limits.Tasks = 2
	offer := j.plan()
	require.Len(t, offer.Splits, 4)
	for _, split := range offer.Splits {
		require.InDelta(t, len(text)/4, split.Bytes, 21)
	}
	require.Equal(t, append(rows[:200_000], rows[200_001:]...), j.read(offer))
	require.Equal(t, j.path("a:200001"), j.dead[0].Position)
}

func TestLimitsBoundABatch(t *testing.T) {
	for name, c := range map[string]struct {
		limit func(*job[string])
		rows  int
	}{
		"bytes":          {func(j *job[string]) { j.limits.Bytes = 21 * 150 }, 150},
		"rows":           {func(j *job[string]) { j.limits.Rows = 130 }, 130},
		"partition rows": {func(j *job[string]) { j.limits.PartitionRows = 10 }, 30},
		"files":          {func(j *job[string]) { j.options.MaxFiles = 2; j.restart() }, 200},
		"held":           {func(j *job[string]) { j.limits.Held = map[string]bool{j.path("0"): true} }, 200},
	} {
		j := textJob(t, ".")
		rows, text := numbered(0, 300)
		for i := range 3 {
			j.write(fmt.Sprint(i), text[i*2100:][:2100])
		}
		c.limit(j)
		offer := j.plan()
		first := j.read(offer)
		require.Len(t, first, c.rows, name)
		var lag int64
		for _, bytes := range offer.Lag {
			lag += bytes
		}
		require.EqualValues(t, 21*(300-c.rows), lag, name)
		j.limits.Held = nil
		require.ElementsMatch(t, rows, append(first, j.drain()...), name)
	}
}

func TestAFileThatKeepsGrowingDoesNotStarveOthers(t *testing.T) {
	j := textJob(t, ".")
	j.limits.Bytes = 2
	j.write("a", "a\na\n")
	j.write("b", "b\n")
	var rows []string
	for range 3 {
		rows = append(rows, j.batch()...)
		j.append("a", "a\na\n")
	}
	require.Equal(t, []string{"a", "a", "b"}, rows)
}

func TestALargeFolderNoticesEveryChangeInTime(t *testing.T) {
	j := textJob(t, ".")
	for i := range 1000 {
		j.write(fmt.Sprintf("%04d.log", i), fmt.Sprintln(i))
	}
	require.Len(t, j.batch(), 1000)
	j.write("new.log", "new\n")
	j.rename("0001.log", "renamed")
	j.copyTruncate("0002.log", "0002.log.1")
	j.append("0003.log", "cold\n")
	require.Equal(t, []string{"new"}, j.after(10*time.Millisecond))
	j.append("new.log", "recent\n")
	require.Equal(t, []string{"recent"}, j.batch())
	require.Equal(t, []string{"cold"}, j.after(100*time.Millisecond))
	require.Empty(t, j.drain())
}

// BenchmarkDrain plans and reads a folder, on one goroutine.
func BenchmarkDrain(b *testing.B) {
	run := func(name string, count, lines int, pack func(string) string) {
		b.Run(name, func(b *testing.B) {
			j := textJob(b, ".")
			_, text := numbered(0, lines)
			for i := range count {
				j.write(fmt.Sprint(i), pack(text))
			}
			for j.limits.Draining = true; b.Loop(); j.at = new(dstream.Positions[files.Position]) {
				for _, split := range j.plan().Splits {
					require.NoError(b, j.source.Read(b.Context(), split.Range, discard{j}))
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*count*lines), "ns/row")
		})
	}
	run("tiny", 5000, 1, strings.Clone)
	run("huge", 1, 2_000_000, strings.Clone)
	run("gzip", 1, 2_000_000, gzipped)
	run("zstd", 1, 2_000_000, zstded)
}

type discard struct{ dstream.Emitter[string] }

func (discard) Emit([]string) error { return nil }

func BenchmarkPlanWith100000FinishedFiles(b *testing.B) {
	j := textJob(b, ".")
	for i := range 100_000 {
		j.write(fmt.Sprint(i), "row\n")
	}
	require.NoError(b, os.Chtimes(j.dir, time.Time{}, time.Now().Add(-time.Hour)))
	for len(j.plan().Splits) > 0 {
	}
	j.after(time.Hour)
	for b.Loop() {
		j.limits.Now = j.limits.Now.Add(5 * time.Millisecond)
		j.plan()
	}
}
