package sinks_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/sinks"
)

// run runs a job that writes rows to each output, and returns its dead letters.
func run[T any](t *testing.T, onError string, rows []T, outputs ...dstream.Sink[T]) (letters string, err error) {
	settings := driver.Defaults()
	settings.Checkpoint, settings.DeadLetters, settings.OnError, settings.Drain = t.TempDir(), t.TempDir(), onError, true
	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Patience)
	defer cancel()
	err = driver.Run(ctx, "test", settings, struct{}{}, func(job *dstream.Job, _ struct{}) error {
		stream := dstream.Read(job, receivers.Generate("rows", func(i int64) T { return rows[i] }, receivers.Limit(int64(len(rows)))))
		for _, output := range outputs {
			stream.WriteTo(output)
		}
		return nil
	})
	_, contents := filesIn(t, settings.DeadLetters)
	return strings.Join(contents, ""), err
}

func TestARowThatCannotBeEncodedFollowsTheErrorPolicy(t *testing.T) {
	dir, rows := t.TempDir(), []float64{1, math.Inf(1), 3}
	_, err := run(t, "fail", rows, sinks.JSONLines[float64](dir))
	require.ErrorContains(t, err, "+Inf")
	letters, _ := run(t, "set-aside", rows, sinks.JSONLines[float64](dir))
	require.Equal(t, 1, strings.Count(letters, "\n"))
	_, contents := filesIn(t, dir)
	require.Equal(t, []string{"1\n3\n"}, contents)
}

func TestARejectedRowBecomesADeadLetterAndFailsTheDrain(t *testing.T) {
	var taken []string
	letters, err := run(t, "fail", []string{"a", "poison", "b"}, sinks.Func("picky", func(_ context.Context, rows []sinks.Item[string]) error {
		if slices.ContainsFunc(rows, func(k sinks.Item[string]) bool { return k.Row == "poison" }) {
			return sinks.Reject(errors.New("inedible"))
		}
		for _, k := range rows {
			taken = append(taken, k.Row)
		}
		return nil
	}))
	require.ErrorContains(t, err, "dead letter")
	require.Equal(t, []string{"a", "b"}, taken)
	require.Contains(t, letters, "inedible")
}

func TestAnOutageDoesNotHoldUpOtherOutputs(t *testing.T) {
	var delivered, recovered atomic.Bool
	down := sinks.Func("down", func(context.Context, []sinks.Item[int]) error {
		if !delivered.Load() {
			return errors.New("outage")
		}
		recovered.Store(true)
		return nil
	})
	up := sinks.Func("up", func(context.Context, []sinks.Item[int]) error {
		delivered.Store(true)
		return nil
	})
	_, err := run(t, "fail", []int{1}, down, up)
	require.NoError(t, err)
	require.True(t, recovered.Load())
}

func TestAPanicInTheFunctionFailsTheJob(t *testing.T) {
	_, err := run(t, "fail", []int{1}, sinks.Func("f", func(context.Context, []sinks.Item[int]) error { panic("oops") }))
	require.ErrorContains(t, err, "oops")
}
