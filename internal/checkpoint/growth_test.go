package checkpoint_test

import (
	"context"
	"errors"
	"flag"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/store"
)

var batchCount = flag.Int("batches", 720, "how many batches the checkpoint must stay flat over")

// metered counts what is read from and written to a store.
type metered struct {
	store.Store
	opened, read, written atomic.Int64
	objects               bool // it cannot append
}

func (m *metered) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	size, _ := m.Size(ctx, name) // Open reports any error
	m.opened.Add(1)
	m.read.Add(size)
	return m.Store.Open(ctx, name, offset)
}

func (m *metered) Append(ctx context.Context, name string, data []byte) error {
	if m.objects {
		return errors.ErrUnsupported
	}
	m.written.Add(int64(len(data)))
	return m.Store.Append(ctx, name, data)
}

func (m *metered) Create(ctx context.Context, name string) (store.Writer, error) {
	w, err := m.Store.Create(ctx, name)
	return meteredWriter{w, &m.written}, err
}

type meteredWriter struct {
	store.Writer
	written *atomic.Int64
}

func (w meteredWriter) Write(data []byte) (int, error) {
	w.written.Add(int64(len(data)))
	return w.Writer.Write(data)
}

// A footprint is a checkpoint's size, and what a restart reads of it.
type footprint struct{ files, bytes, opened, read int64 }

// measure restarts the job on a copy of the store, with no new input.
func (w *world) measure(t *testing.T, s store.Store, job option) (f footprint) {
	twin := &metered{Store: store.NewMemory()}
	for name, data := range contents(t, s) {
		require.NoError(t, store.Put(t.Context(), twin, name, []byte(data)))
		f.files, f.bytes = f.files+1, f.bytes+int64(len(data))
	}
	w.clock.Add(int64(time.Millisecond))
	require.NoError(t, w.live(twin, 0, job))
	f.opened, f.read = twin.opened.Load(), twin.read.Load()
	return f
}

func TestCheckpointSizeAndRestartWorkStayFlat(t *testing.T) {
	pad := strings.Repeat("x", 8<<10)
	for name, objects := range map[string]bool{"files": false, "objects": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, s := newWorld(), &metered{Store: store.NewMemory(), objects: objects}
			job := func(l *launch) {
				l.Interval, l.RestorePoints.Every = driver.Interval(time.Millisecond), 0
				w.on(func(ids numbers) {
					tallies := dstream.Map(ids, func(id int) total { return dstream.KV(id%50, tally{1, id, pad}) })
					totals := dstream.RunningReduceByKey(tallies, func(a, b tally) tally { return tally{a.Count + b.Count, a.Sum + b.Sum, pad} })
					dstream.Count(totals).WriteTo(&destination[int64]{name: "out", rolls: true})
				})(l)
			}
			r, err := w.start(s, job)
			require.NoError(t, err)
			var peaks [2]footprint // of the first and the second half
			for i := range 24 {
				require.NoError(t, r.steps(*batchCount/24))
				f, peak := w.measure(t, s, job), &peaks[i/12]
				*peak = footprint{max(peak.files, f.files), max(peak.bytes, f.bytes), max(peak.opened, f.opened), max(peak.read, f.read)}
			}
			require.NoError(t, r.Close(true))
			t.Logf("%d MiB were written; peaks of each half: %+v", s.written.Load()>>20, peaks)
			for _, peak := range peaks {
				require.Less(t, peak.bytes, int64(maxFootprint))
				require.Less(t, peak.read, int64(4*maxFootprint), "a restart reads the log twice, and the state")
				require.Less(t, max(peak.files, peak.opened), int64(200))
			}
			require.Greater(t, s.written.Load(), int64(3*maxFootprint), "too little was written to tell")
		})
	}
}

// maxFootprint is the log between two snapshots, plus a few times the state.
const maxFootprint = 10 << 20

func TestADayOfMissedTicksCostsOnlyTheWindowsThatHadRows(t *testing.T) {
	w, m, out := newWorld(), store.NewMemory(), &counter{name: "out"}
	var batches atomic.Int64
	job := func(l *launch) {
		l.Interval = driver.Interval(100 * time.Millisecond)
		w.on(func(ids numbers) {
			ids.ForeachRDD(func(context.Context, dstream.Batch[int]) error { batches.Add(1); return nil })
			ones := dstream.Map(ids, func(int) dstream.Pair[int, int] { return dstream.KV(0, 1) })
			dstream.ReduceByKeyAndWindow(ones, dstream.Sum[int], 3*time.Second, time.Second).WriteTo(out)
		})(l)
	}
	r, err := w.start(m, job)
	require.NoError(t, err)
	require.NoError(t, r.steps(2))
	w.clock.Add(int64(24 * time.Hour)) // while it runs
	require.NoError(t, r.step())
	r.kill(m)
	w.clock.Add(int64(24 * time.Hour)) // while it is down
	require.NoError(t, w.live(m, 1, job))

	var counts []int
	for _, pair := range out.all() {
		counts = append(counts, pair.Value)
	}
	require.Equal(t, []int{4, 8, 8, 4, 4, 4, 4, 4}, counts)
	require.Less(t, batches.Load(), int64(20))
}

// A sweeping source gives a million keys for each batch until each has come twice, and then a thousandth of them.
type sweeping struct{ keys, end int64 }

func (sweeping) Info() dstream.SourceInfo { return dstream.SourceInfo{Name: "keys"} }

func (s sweeping) Plan(_ context.Context, at *dstream.Positions[int64], _ dstream.Limits) (dstream.Offer[[2]int64], error) {
	from, _ := at.Get("")
	until := from + s.keys/1000
	if from < 2*s.keys {
		until = from + 1_000_000
	}
	at.Set("", until)
	return dstream.Offer[[2]int64]{Splits: []dstream.Split[[2]int64]{{Range: [2]int64{from, until}}}, Ended: until >= s.end}, nil
}

func (s sweeping) Read(_ context.Context, r [2]int64, out dstream.Emitter[int64]) error {
	keys := make([]int64, r[1]-r[0])
	for i := range keys {
		keys[i] = (r[0] + int64(i)) % s.keys
	}
	return out.Emit(keys)
}

// BenchmarkBatchOverTenMillionKeys touches a thousandth of the keys in each batch, fifty times a second.
// Rewriting begins after some hundred batches, so give it -benchtime 2000x.
func BenchmarkBatchOverTenMillionKeys(b *testing.B) {
	const keys = 10_000_000
	settings := driver.Defaults()
	settings.Checkpoint, settings.Interval = b.TempDir(), driver.Interval(20*time.Millisecond)
	var times []time.Duration
	require.NoError(b, driver.Run(b.Context(), "growth", settings, struct{}{}, func(job *dstream.Job, _ struct{}) error {
		source := sweeping{keys, 2*keys + int64(b.N)*keys/1000}
		dstream.RunningCountByValue(dstream.Read(job, dstream.FromReplayable[int64, int64, [2]int64](source))).Named("counts").Keep()
		job.OnBatch(func(e dstream.BatchEvent) {
			if e.Rows == keys/1000 {
				times = append(times, e.ProcessingTime)
			}
		})
		return nil
	}))
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
}
