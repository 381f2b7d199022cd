package files_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/files"
	"github.com/weirstream/weir/internal/scan"
)

// A job plays the engine's part for one source, in a folder of its own and on a manual clock.
type job[T any] struct {
	t       testing.TB
	dir     string
	input   string
	format  formats.Format[T]
	options files.Options
	source  *files.Source[T]
	at      *dstream.Positions[files.Position]
	limits  dstream.Limits

	rows []T
	dead []dstream.DeadLetter
}

func newJob[T any](t testing.TB, input string, format formats.Format[T]) *job[T] {
	j := &job[T]{t: t, dir: t.TempDir(), input: input, format: format, options: files.Defaults()}
	j.at = new(dstream.Positions[files.Position])
	j.limits = dstream.Limits{Bytes: 1 << 30, Tasks: 4, Now: time.Now()}
	j.restart()
	return j
}

func textJob(t testing.TB, input string) *job[string] { return newJob(t, input, formats.Lines()) }

func (j *job[T]) restart() {
	j.source = files.New(j.path(j.input), scan.Format[T](j.format).Spec(), j.options)
	j.limits.Draining = false
}

func (j *job[T]) Emit(rows []T) error {
	j.rows = append(j.rows, rows...)
	return nil
}

func (j *job[T]) Reject(letter dstream.DeadLetter) error {
	j.dead = append(j.dead, letter)
	return nil
}

func (j *job[T]) plan() dstream.Offer[files.Range] {
	offer, err := j.source.Plan(j.t.Context(), j.at, j.limits)
	require.NoError(j.t, err)
	return offer
}

func (j *job[T]) read(offer dstream.Offer[files.Range]) []T {
	j.rows = nil
	for _, split := range offer.Splits {
		require.NoError(j.t, j.source.Read(j.t.Context(), split.Range, j))
	}
	return j.rows
}

func (j *job[T]) batch() []T { return j.read(j.plan()) }

// after runs a batch once d has passed.
func (j *job[T]) after(d time.Duration) []T {
	j.limits.Now = j.limits.Now.Add(d)
	return j.batch()
}

// drain runs batches until the input ends, and then restarts the job.
func (j *job[T]) drain() (rows []T) {
	defer j.restart()
	j.limits.Draining = true
	for range 10_000 {
		offer := j.plan()
		rows = append(rows, j.read(offer)...)
		if offer.Ended {
			return rows
		}
	}
	require.Fail(j.t, "the drain does not end")
	return nil
}

func (j *job[T]) path(name string) string { return filepath.Join(j.dir, name) }

func (j *job[T]) write(name, text string) {
	require.NoError(j.t, os.MkdirAll(filepath.Dir(j.path(name)), 0o700))
	require.NoError(j.t, os.WriteFile(j.path(name), []byte(text), 0o600))
}

func (j *job[T]) append(name, text string) {
	file, err := os.OpenFile(j.path(name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	require.NoError(j.t, err)
	_, err = file.WriteString(text)
	require.NoError(j.t, err)
	require.NoError(j.t, file.Close())
}

func (j *job[T]) content(name string) string {
	data, err := os.ReadFile(j.path(name))
	require.NoError(j.t, err)
	return string(data)
}

func (j *job[T]) rename(from, to string) { require.NoError(j.t, os.Rename(j.path(from), j.path(to))) }
func (j *job[T]) remove(name string)     { require.NoError(j.t, os.Remove(j.path(name))) }

func (j *job[T]) copyTruncate(from, to string) {
	j.write(to, j.content(from))
	j.write(from, "")
}

func (j *job[T]) compress(name string) {
	j.write(name+".gz", gzipped(j.content(name)))
	j.remove(name)
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text)) // to memory
	_ = w.Close()
	return out.String()
}

func zstded(text string) string {
	w, _ := zstd.NewWriter(nil)
	return string(w.EncodeAll([]byte(text), nil))
}

// numbered returns the lines from..to-1, as rows and as text.
func numbered(from, to int) (rows []string, text string) {
	var b bytes.Buffer
	for i := from; i < to; i++ {
		rows = append(rows, fmt.Sprintf("line %015d", i))
		b.WriteString(rows[len(rows)-1] + "\n")
	}
	return rows, b.String()
}
