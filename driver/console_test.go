package driver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/internal/pause"
)

func TestOverloadIsExplainedAndItsEndForeseen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := scripted{arrived: func(t float64) float64 { return 2000 * min(t, 20) }, rowBytes: 1000}
		w := watch(t, map[string]string{"batch.max_bytes": "1MB", "operators.work.max_running": "1"}, func(job *dstream.Job) {
			toNowhere(costly(source.read(job), 0, time.Millisecond))
		})
		time.Sleep(19500 * time.Millisecond)
		s := w.look()
		require.Regexp(t, `^Falling behind, with 19,000 rows unread in script: work \(driver/watched_test.go:\d+\) takes 100% of the task time, on 1 of 2 slots\.$`, s.Verdict.Text)
		require.Equal(t, map[string]int64{"0": 19_000}, s.Sources[0].Partitions)
		require.InDelta(t, 10*time.Second, w.lastBatch().Latency, float64(time.Second), "row 17,000 arrived at 8.5s and was done at 19s")
		require.Zero(t, answerOf(w, api.Diagnose, struct{}{}).Interval)

		time.Sleep(10 * time.Second)
		s = w.look()
		require.Contains(t, s.Verdict.Text, "Catching up: script has 11,000 rows unread")
		require.InDelta(t, 11*time.Second, s.TimeLeft, float64(time.Second))
	})
}

func TestOverloadIsExplainedWithAHeadStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// A batch is one task of a second, so only a head start can use the second slot. Even that is half too few.
		w := watch(t, map[string]string{"batch.max_bytes": "1MB"}, func(job *dstream.Job) {
			toNowhere(costly(scripted{arrived: perSecond(4000), rowBytes: 1000}.read(job), 0, time.Millisecond))
		})
		time.Sleep(5100 * time.Millisecond)
		before := w.look().Totals.Rows
		for range 80 {
			time.Sleep(250 * time.Millisecond)
			v := w.look().Verdict
			require.Equal(t, api.Behind, v.Health, v.Text)
			require.Regexp(t, `^Falling behind, with [\d,]+ rows unread in script: work `, v.Text)
		}
		require.Greater(t, w.look().Totals.Rows-before, int64(25_000), "one slot does 20,000 rows in that time")
	})
}

func TestAHeadStartDoesNotCountTowardsAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The sixth batch takes 8s. A task of the seventh begins meanwhile, and takes 20s.
		var begun atomic.Int64
		w := watch(t, draining(nil), func(job *dstream.Job) {
			toNowhere(dstream.Map(backlog(job), func(i int64) int64 {
				switch i {
				case 5 * batchRows:
					time.Sleep(8 * time.Second)
				case 6 * batchRows:
					begun.Add(1)
					time.Sleep(20 * time.Second)
				}
				return i
			}))
		})
		time.Sleep(time.Second)
		require.EqualValues(t, 1, begun.Load(), "the task starts early")

		time.Sleep(16 * time.Second)
		s := w.look()
		require.NotContains(t, s.Verdict.Text, "Stalled")
		require.Equal(t, 9*time.Second, s.Running)

		time.Sleep(2 * time.Second)
		require.Contains(t, w.look().Verdict.Text, "Stalled: the present batch has been running for 11s")
		require.NoError(t, w.Wait())
		require.EqualValues(t, 1, begun.Load(), "the task is adopted")
	})
}

func TestHotKeyIsDiagnosedAsSkew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, nil, func(job *dstream.Job) {
			keyed := dstream.KeyBy(scripted{arrived: perSecond(1000)}.read(job), func(i int64) int64 { return i * max(i%10-8, 0) })
			values := dstream.Map(dstream.RepartitionByKey(keyed, 2), func(p dstream.Pair[int64, int64]) int64 { return p.Value })
			toNowhere(costly(values, 0, 100*time.Microsecond))
		})
		time.Sleep(8500 * time.Millisecond)
		d := answerOf(w, api.Diagnose, struct{}{})
		require.Equal(t, api.KeepingUp, d.Verdict.Health)
		require.Equal(t, []string{"skew", "work"}, []string{d.Limit.Kind, d.Limit.Subject})
		require.Contains(t, d.Limit.Finding, "1.9 times the average")
		require.Equal(t, 200*time.Millisecond, d.Interval)
		require.Contains(t, d.Config, "interval: 200ms")
	})
}

func TestStatusAnswersWhileASourceHoldsTheLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, nil, func(job *dstream.Job) { toNowhere(scripted{arrived: atOnce(1), planning: time.Minute}.read(job)) })
		time.Sleep(time.Second)
		require.Contains(t, w.look().Verdict.Text, "waiting for a source")
	})
}

func TestStatusDescribesTheJobAsItWasWritten(t *testing.T) {
	w := watch(t, map[string]string{"interval": "10ms", "ui": "127.0.0.1:0", "on_error": "set-aside", "batch.max_bytes": "800B"}, func(job *dstream.Job) {
		dstream.NewTable(job, "rates", func(context.Context, func(int, int)) error { return nil })
		timed := dstream.WithEventTime(scripted{arrived: atOnce(300)}.read(job), dstream.MaxDelay(0), func(i int64) time.Time { return time.Unix(i%299, 0) })
		checked := dstream.TryMap(timed, func(ctx context.Context, i int64) (dstream.Pair[string, int64], error) {
			dstream.Counter("seen").Add(ctx, 1)
			if i == 7 {
				return dstream.KV("", i), errors.New("unlucky")
			}
			return dstream.KV("all", i), nil
		}).Named("check")
		toNowhere(dstream.CountPerWindow(checked, dstream.Tumbling(time.Minute)).Named("minutes"))
	})
	var s api.Status
	clustertest.Await(t, "four windows", func() bool { s = w.look(); return s.Outputs[0].Rows == 4 })

	var names []string
	for _, o := range s.Operators {
		names = append(names, o.Name)
	}
	require.Equal(t, []string{"in", "WithEventTime-1", "check", "minutes", "WriteTo-1"}, names)
	check, minutes := s.Operators[2], s.Operators[3]
	require.Equal(t, []int64{299, 1, 1, 1}, []int64{check.Rows, check.DeadLetters, minutes.Late, minutes.State.Keys})
	require.Equal(t, []int{2}, minutes.Inputs)
	require.Equal(t, time.Unix(298, 0).UTC(), s.Sources[0].Watermark.Round(time.Second))
	require.Equal(t, map[string]int64{"seen": 300}, s.Counters)
	require.Equal(t, "rates", s.Tables[0].Name)
	require.Equal(t, "working", s.Executors[0].State)

	samples := answerOf(w, api.GetSamples, struct{}{})
	require.Equal(t, []string{"check", "unlucky", "7"}, []string{samples.DeadLetters[0].Origin, samples.DeadLetters[0].Error, samples.DeadLetters[0].Raw})
	require.Contains(t, samples.Output[0].Text, `"Key":"all"`)
	require.Contains(t, w.logs.String(), "rows came after the watermark")

	answerOf(w, api.Stop, struct{}{})
	require.NoError(t, w.Wait())
	_, err := net.Dial("tcp", w.ui.Addr())
	require.Error(t, err, "the port is closed when Wait returns")
}

func TestTuningTakesEffectAtOnceOrNotAtAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, map[string]string{"interval": "1h"}, func(job *dstream.Job) { toNowhere(scripted{arrived: perSecond(1000)}.read(job)) })
		time.Sleep(time.Second)
		require.NoError(t, w.set("interval", "100ms"))
		time.Sleep(1050 * time.Millisecond)
		require.EqualValues(t, 100, w.lastBatch().Rows)
		require.NoError(t, w.set("operators.in.max_rate", "200"))
		time.Sleep(time.Second)
		require.EqualValues(t, 20, w.lastBatch().Rows)

		for _, bad := range [][3]string{
			{"auto.min", "1h", "above auto.max"},
			{"auto.mni", "1s", "did you mean auto.min"},
			{"memory", "1GiB", "memory cannot change while the job runs"},
			{"operators.out.max_rate", "5", "names no operator"},
		} {
			_, err := api.Tune.Do(t.Context(), w.mux, map[string]string{"interval": "5s", bad[0]: bad[1]})
			require.ErrorContains(t, err, bad[2])
			require.Equal(t, 100*time.Millisecond, w.look().Interval)
		}
	})
}

func TestAnEditOfTheConfigEndsTheTuningOfItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checkpoint := t.TempDir()
		run := func(configured string, act func(watched)) (interval time.Duration) {
			w := watch(t, map[string]string{"interval": configured, "checkpoint": checkpoint}, func(job *dstream.Job) { toNowhere(scripted{arrived: atOnce(1)}.read(job)) })
			interval = w.look().Interval
			act(w)
			w.stop()
			require.NoError(t, w.Wait())
			return interval
		}
		edit := func(w watched) { require.NoError(t, w.applyEdit(t.Context(), map[string]string{"interval": "2s"})) }
		tune := func(w watched) { require.NoError(t, w.set("interval", "3s")) }
		run("1s", tune)
		require.Equal(t, 3*time.Second, run("1s", edit))
		require.Equal(t, time.Second, run("1s", func(w watched) { edit(w); tune(w) }))
		require.Equal(t, 3*time.Second, run("2s", func(watched) {}))
	})
}

func TestEndToEndDelayLastsUntilPublication(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, nil, func(job *dstream.Job) {
			toFunc(costly(scripted{arrived: perSecond(10)}.read(job), 100*time.Millisecond, 0), func(int64) error {
				time.Sleep(300 * time.Millisecond)
				return nil
			})
		})
		time.Sleep(20500 * time.Millisecond)
		require.Equal(t, 1100*time.Millisecond, w.lastBatch().Latency)
		require.Equal(t, 1400*time.Millisecond, w.look().Recent.Latency)
	})
}

func TestLockstepJobKeepsItsInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, nil, func(job *dstream.Job) {
			in := scripted{arrived: perSecond(1)}.read(job)
			toNowhere(dstream.Union(in, dstream.Window(in, 2*time.Second, time.Second)))
		})
		require.ErrorContains(t, w.set("interval", "auto"), "the interval is fixed at 1s")
		require.NoError(t, w.set("operators.in.max_rate", "5"))
	})
}

func TestOnlyUndecodableRecordsStopAJob(t *testing.T) {
	run := func(letter dstream.DeadLetter) error {
		return watch(t, map[string]string{"drain": "true"}, func(job *dstream.Job) {
			toNowhere(scripted{arrived: atOnce(200), reject: &letter}.read(job))
		}).Wait()
	}
	require.ErrorContains(t, run(dstream.DeadLetter{Position: "line 1", Error: "not JSON"}), "none of the 200 records in in can be decoded, so check the format; the first is line 1: not JSON")
	require.ErrorContains(t, run(dstream.DeadLetter{Error: "expired", Lost: true}), "200 dead letters set aside")
}

// A garbler is a receiver whose first call fails, and whose next gives only records that cannot be decoded.
type garbler struct{ calls *atomic.Int64 }

func (garbler) Info() dstream.SourceInfo { return dstream.SourceInfo{Name: "garbler"} }

func (g garbler) Receive(ctx context.Context, inbox dstream.Inbox[int64]) error {
	if g.calls.Add(1) == 1 {
		return errors.New("connection reset")
	}
	for pause.For(ctx, time.Second) {
		if err := inbox.Store(ctx, dstream.Block[int64]{Rejected: make([]dstream.DeadLetter, 60)}); err != nil {
			return err
		}
	}
	return nil
}

func TestReceiverThatDecodesNothingSaysSoAndGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events []string
		w := watch(t, nil, func(job *dstream.Job) {
			toNowhere(dstream.Read(job, dstream.FromReceiver[int64](garbler{new(atomic.Int64)})).Named("in"))
			job.OnReceiver(func(e dstream.ReceiverEvent) { events = append(events, fmt.Sprint(e)) })
		})
		time.Sleep(5500 * time.Millisecond)
		require.Regexp(t, `failing: none of the \d{3} records in in can be decoded, so check the format`, w.look().Verdict.Text)
		require.Equal(t, 1, strings.Count(w.logs.String(), "can be decoded"))
		answerOf(w, api.Stop, struct{}{})
		require.NoError(t, w.Wait())
		require.Equal(t, []string{"{in driver started <nil>}", "{in driver failed connection reset}", "{in driver stopped <nil>}"}, events)
	})
}

func TestStuckAndPanickingListenersDoNotDisturbTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		var read, published, taken int64
		w := watch(t, map[string]string{"drain": "true", "batch.max_bytes": "80B"}, func(job *dstream.Job) {
			toFunc(scripted{arrived: atOnce(95)}.read(job), func(int64) error { taken++; return nil })
			job.OnBatch(func(dstream.BatchEvent) { <-release })
			job.OnBatch(func(e dstream.BatchEvent) { clear(e.SourceRows); panic("oops") })
			job.OnBatch(func(e dstream.BatchEvent) { read += e.SourceRows["in"] })
			job.OnOutput(func(e dstream.OutputEvent) { published += e.Rows })
		})
		require.NoError(t, w.Wait())
		synctest.Wait()
		require.Equal(t, []int64{95, 95, 95}, []int64{read, published, taken})
		require.Equal(t, 1, strings.Count(w.logs.String(), "a listener panicked"))
		require.Contains(t, w.logs.String(), "without waiting any longer for a listener")
	})
}

func TestNoticesReplaceTheProgressLine(t *testing.T) {
	var out strings.Builder
	s := &screen{w: &out}
	s.show("10 rows")
	s.show("1k")
	fmt.Fprintln(s, "warning")
	s.show("")
	require.Equal(t, "10 rows\r1k     \r  \rwarning\n", out.String())
}

// BenchmarkRecordBatch is what reporting adds to each batch of a small job with a shuffle.
func BenchmarkRecordBatch(b *testing.B) {
	w := watch(b, map[string]string{"interval": "1ms", "slots": "8", "ui": "127.0.0.1:0"}, func(job *dstream.Job) {
		toNowhere(dstream.RunningCountByValue(scripted{arrived: perSecond(1e5)}.read(job)))
	})
	measured := make(chan struct{})
	w.post(func() {
		w.hooks.afterBatch = append(w.hooks.afterBatch, func(done *execution, _ time.Time) {
			if done.plan.Batch == 20 {
				defer close(measured)
				b.ReportAllocs()
				b.ResetTimer()
				for range b.N {
					w.reports.samplesDue()
					w.record(done, time.Now())
				}
				b.StopTimer()
			}
		})
	})
	<-measured
}
