package scalingtest

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/streamtest"
)

func (c *counter) state() *driver.State[int, int64] {
	state, err := driver.StateOf[int, int64](c.driver, "counts")
	require.NoError(c.t, err)
	return state
}

// requireState checks that lookups and listings give every key the same count.
func (c *counter) requireState(want int64) {
	c.t.Helper()
	ctx, state := c.t.Context(), c.state()
	for _, key := range []int{0, 777, counterKeys - 1} {
		n, found, err := state.Get(ctx, key)
		require.NoError(c.t, err)
		require.Equal(c.t, want > 0, found)
		require.Equal(c.t, want, n)
	}
	_, found, err := state.Get(ctx, -1)
	require.NoError(c.t, err)
	require.False(c.t, found)
	for _, limit := range []int{7, 2 * counterKeys} {
		rows, err := state.List(ctx, limit)
		require.NoError(c.t, err)
		if want == 0 {
			require.Empty(c.t, rows)
			continue
		}
		require.Len(c.t, tally(rows, keyOf), min(limit, counterKeys))
		require.Equal(c.t, map[int64]int{want: len(rows)}, tally(rows, func(row count) int64 { return row.Value }))
	}
}

func TestLookupsAreAnsweredFromTheOwnersMemory(t *testing.T) {
	input := streamtest.NewInput[int]("in")
	j := startJob(t, 2, func(job *dstream.Job) { discard(dstream.RunningCountByValue(input.Stream(job)).Named("counts")) })
	state, err := driver.StateOf[int, int64](j.driver, "counts")
	require.NoError(t, err)
	input.Add(numbers(400_000)...) // too many to ride in the log
	j.step()
	unreadable := errors.New("the checkpoint was read")
	j.store.SetHook(store.FailFrom(0, unreadable))
	defer j.store.SetHook(nil)
	for key := range 100 {
		n, _, err := state.Get(t.Context(), key)
		require.NoError(t, err)
		require.EqualValues(t, 1, n)
	}

	j.KillWorker(0)
	j.KillWorker(1)
	clustertest.Await(t, "a read of the checkpoint", func() bool {
		_, _, err := state.Get(t.Context(), 1)
		return errors.Is(err, unreadable)
	})
}

func TestQueriesSeeOnlyWhatIsCommitted(t *testing.T) {
	c := startCounter(t, 2, func(s *driver.Settings) { s.Commit.Every = 3 * time.Second })
	for _, committed := range []int64{0, 0, 3, 3, 3, 6} {
		c.feed()
		c.requireState(committed)
	}
}

func TestQueriesOutliveTheOwnerAndTheDriver(t *testing.T) {
	c := startCounter(t, 2)
	c.round()
	c.KillWorker(0)
	c.requireState(1)
	c.restart()
	c.requireState(1)
}

func TestQueriesReadStateThatHasGoneToDisk(t *testing.T) {
	c := startCounter(t, 0, func(s *driver.Settings) { s.Memory = 16 << 10 })
	c.round()
	c.requireState(1)
}

func TestListingsAreOfOneBatchWhileBatchesRunAndStateMoves(t *testing.T) {
	c := startCounter(t, 2)
	c.round()
	ctx, stop := context.WithCancel(t.Context())
	state := c.state()
	var reader sync.WaitGroup
	reader.Go(func() {
		for last := int64(0); ctx.Err() == nil; {
			rows, err := state.List(t.Context(), counterKeys)
			if !assert.NoError(t, err) || !assert.Len(t, tally(rows, func(row count) int64 { return row.Value }), 1) {
				return
			}
			assert.GreaterOrEqual(t, rows[0].Value, last)
			last = rows[0].Value
		}
	})
	defer reader.Wait()
	defer stop()
	for _, workers := range []int{3, 1, 2} {
		require.NoError(t, c.rebalance(api.Shape{Workers: workers}))
		c.settle()
	}
}

func TestTheUsersOwnStateCanBeRead(t *testing.T) {
	input := streamtest.NewInput[pair]("in")
	j := startJob(t, 2, func(job *dstream.Job) {
		mapped, _ := dstream.MapWithState(input.Stream(job), dstream.StateSpec[int, []int]{}, func(_, value int, s *dstream.State[[]int]) int {
			if value > 0 {
				s.Set([]int{value, value})
			}
			return value
		})
		discard(mapped.Named("seen"))
	})
	input.Add(dstream.KV(1, 5), dstream.KV(2, 0))
	j.step()
	state, err := driver.StateOf[int, []int](j.driver, "seen")
	require.NoError(t, err)
	rows, err := state.List(t.Context(), 10)
	require.NoError(t, err)
	require.Equal(t, []dstream.Pair[int, []int]{dstream.KV(1, []int{5, 5})}, rows)
}

func TestQueriesInJSON(t *testing.T) {
	type cell struct{ Row, Column int }
	input := streamtest.NewInput[string]("in")
	j := startJob(t, 2, func(job *dstream.Job) {
		words := input.Stream(job)
		counts := dstream.RunningCountByValue(words).Named("words").PartitionBy(dstream.KnownKeys("b", "a"))
		cells := dstream.RunningCountByValue(dstream.Map(words, func(w string) cell { return cell{len(w), 2} })).Named("cells")
		new(probe[dstream.Pair[string, int64]]).watch("a", counts)
		new(probe[dstream.Pair[cell, int64]]).watch("b", cells)
		dstream.CountByValueAndWindow(words, time.Minute, time.Second).Named("recent").Keep()
	})
	input.Add("a", "b", "a", "", `"c"`)
	j.step()
	for _, c := range []struct {
		query api.StateQuery
		want  string
	}{
		{api.StateQuery{State: "words", Key: new("a")}, `{"batch":1,"rows":[{"Key":"a","Value":2}],"more":false}`},
		{api.StateQuery{State: "words", Key: new("")}, `"rows":[{"Key":"","Value":1}]`},
		{api.StateQuery{State: "words", Key: new(`"c"`)}, `"rows":[{"Key":"\"c\"","Value":1}]`},
		{api.StateQuery{State: "words", Key: new("z")}, `"rows":[]`},
		{api.StateQuery{State: "words", Limit: 4}, `{"Key":"a","Value":2},{"Key":"b","Value":1}],"more":false`},
		{api.StateQuery{State: "words", Limit: 3}, `"more":true`},
		{api.StateQuery{State: "cells", Key: new(`{"Row":1,"Column":2}`)}, `"rows":[{"Key":{"Row":1,"Column":2},"Value":3}]`},
		{api.StateQuery{State: "cells", Key: new(`{"Rwo":1}`)}, `write it as JSON, like {"Row":0,"Column":0}`},
		{api.StateQuery{State: "recent"}, `so it cannot be queried; keep its results with`},
		{api.StateQuery{State: "word"}, `use one of ["words" "cells"]`},
		{api.StateQuery{State: "words", Limit: -1}, `give 1 to 100000`},
	} {
		rows, err := api.Query.Do(t.Context(), j.Conn(), c.query)
		if err != nil {
			require.ErrorContains(t, err, c.want)
			continue
		}
		text, err := json.Marshal(rows)
		require.NoError(t, err)
		require.Contains(t, string(text), c.want)
	}
	_, err := driver.StateOf[string, int](j.driver, "words")
	require.EqualError(t, err, "the state words maps string to int64, not string to int")
}
