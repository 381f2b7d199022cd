package driver

import (
	"bytes"
	"context"
	"iter"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/rpc"
	"github.com/weirstream/weir/sinks"
)

// A watched job is the real engine, seen through the console's calls. Inside a synctest bubble its work
// costs what it sleeps, so the controllers see the same times on any machine.
type watched struct {
	*Driver
	t    testing.TB
	logs *transcript
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func watch(t testing.TB, changes map[string]string, build func(*dstream.Job)) watched {
	t.Helper()
	w, logger := watched{t: t, logs: new(transcript)}, slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(w.logs, nil)))
	t.Cleanup(func() { slog.SetDefault(logger) })
	settings := Defaults()
	settings.Checkpoint, settings.DeadLetters, settings.Slots = t.TempDir(), t.TempDir(), 2
	settings, err := settings.With(changes)
	require.NoError(t, err)
	w.Driver, err = Start(t.Context(), "watched", settings, struct{}{}, func(job *dstream.Job, _ struct{}) error {
		build(job)
		return nil
	})
	require.NoError(t, err)
	t.Cleanup(func() { <-w.done })
	return w
}

func answerOf[Req, Resp any](w watched, call rpc.Call[Req, Resp], request Req) Resp {
	w.t.Helper()
	answer, err := call.Do(w.t.Context(), w.mux, request)
	require.NoError(w.t, err)
	return answer
}

func (w watched) look() api.Status { return answerOf(w, api.GetStatus, struct{}{}) }

// batchesAfter returns the kept batches with later ids, the oldest first.
func (w watched) batchesAfter(id uint64) []api.Batch {
	batches := slices.DeleteFunc(w.reports.Batches(1000), func(b api.Batch) bool { return b.ID <= id })
	slices.Reverse(batches)
	return batches
}

func (w watched) lastBatch() api.Batch { return w.reports.Batches(1)[0] }

func (w watched) set(key, value string) error {
	_, err := api.Tune.Do(w.t.Context(), w.mux, map[string]string{key: value})
	return err
}

// A scripted source has one partition of numbers, of which arrived says how many there are by now.
type scripted struct {
	arrived  func(seconds float64) float64
	rowBytes int64
	reject   *dstream.DeadLetter // in place of every row
	planning time.Duration
	start    time.Time
}

func (s scripted) read(job *dstream.Job) dstream.DStream[int64] {
	s.start, s.rowBytes = time.Now(), max(s.rowBytes, 8)
	return dstream.Read(job, dstream.FromReplayable[int64, int64, [2]int64](s)).Named("in")
}

func perSecond(rate float64) func(float64) float64 {
	return func(t float64) float64 { return rate * t }
}
func atOnce(rows float64) func(float64) float64 { return func(float64) float64 { return rows } }

func (scripted) Info() dstream.SourceInfo { return dstream.SourceInfo{Name: "script"} }

func (s scripted) Plan(_ context.Context, at *dstream.Positions[int64], limits dstream.Limits) (dstream.Offer[[2]int64], error) {
	time.Sleep(s.planning)
	from, _ := at.Get("0")
	end := max(int64(s.arrived(limits.Now.Sub(s.start).Seconds())), from)
	until := min(end, from+max(limits.Bytes/s.rowBytes, 1))
	if limits.Rows > 0 {
		until = min(until, from+limits.Rows)
	}
	offer := dstream.Offer[[2]int64]{Lag: map[string]int64{"0": end - until}, Ended: limits.Draining && until == end}
	if until > from {
		at.Set("0", until)
		offer.Splits = []dstream.Split[[2]int64]{{Partition: "0", Range: [2]int64{from, until}, Bytes: (until - from) * s.rowBytes}}
	}
	return offer, nil
}

func (s scripted) Read(_ context.Context, r [2]int64, out dstream.Emitter[int64]) error {
	var rows []int64
	for i := r[0]; i < r[1]; i++ {
		if s.reject == nil {
			rows = append(rows, i)
		} else if err := out.Reject(*s.reject); err != nil {
			return err
		}
	}
	return out.Emit(rows)
}

// costly counts each partition's rows, and takes a fixed time and a time for each row to do it.
func costly(s dstream.DStream[int64], fixed, perRow time.Duration) dstream.DStream[int64] {
	return dstream.MapPartitions(s, func(rows iter.Seq[int64]) iter.Seq[int64] {
		return func(yield func(int64) bool) {
			var n int64
			for range rows {
				n++
			}
			time.Sleep(fixed + time.Duration(n)*perRow)
			yield(n)
		}
	}).Named("work")
}

func toFunc[T any](s dstream.DStream[T], take func(T) error) {
	s.WriteTo(sinks.Func("func", func(_ context.Context, rows []sinks.Item[T]) error {
		for _, row := range rows {
			if err := take(row.Row); err != nil {
				return err
			}
		}
		return nil
	}))
}

func toNowhere[T any](s dstream.DStream[T]) { toFunc(s, func(T) error { return nil }) }
