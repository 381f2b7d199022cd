package streamtest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/streamtest"
)

type count = dstream.Pair[string, int64]

func wordcount(job *dstream.Job) error {
	lines := dstream.Read(job, receivers.Stdin(formats.Lines())).Named("lines")
	dstream.RunningCountByValue(dstream.FlatMap(lines, strings.Fields)).Named("counts").Print()
	return nil
}

func Example() {
	lines := streamtest.NewInput[string]("lines")
	counts := streamtest.NewOutput[dstream.Pair[string, int64]]("counts")
	job := streamtest.Start(nil, wordcount, lines, counts) // in a test, pass t
	defer job.Close()

	lines.Add("hello hello")
	job.Step()
	job.Crash()
	lines.Add("hello")
	job.Step()
	fmt.Println(counts.Batches())
	// Output: [[(hello, 2)] [(hello, 3)]]
}

func ExampleApply() {
	fmt.Println(streamtest.Apply(dstream.RunningCountByValue, []string{"a", "b"}, nil, []string{"a"}))
	// Output: [[(a, 1) (b, 1)] [] [(a, 2)]]
}

func TestStateSurvivesEveryKindOfInterruption(t *testing.T) {
	lines, counts := streamtest.NewInput[string]("lines"), streamtest.NewOutput[count]("counts")
	job := streamtest.Start(t, wordcount, lines, counts, streamtest.Executors(2), streamtest.Partitions(3))
	var want [][]count
	for i, interrupt := range []func(){
		func() {},
		job.AddExecutor,
		func() { job.KillExecutor(0) },
		func() { job.Restart(streamtest.Partitions(2)) },
		func() { job.Crash(streamtest.Executors(0)) },
	} {
		interrupt()
		lines.Add("a", "a")
		job.Step()
		want = append(want, []count{{Key: "a", Value: int64(2*i + 2)}})
	}
	job.Drain()
	lines.Add("a")
	job.Finish()
	require.Equal(t, append(want, []count{}, []count{{Key: "a", Value: 11}}), counts.Batches())
	require.Equal(t, want[2], counts.At(time.Unix(3, 0)))
}

func TestOutputInPlaceOfPrintHasEveryRow(t *testing.T) {
	lines, counts := streamtest.NewInput[string]("lines"), streamtest.NewOutput[count]("print")
	job := streamtest.Start(t, wordcount, lines, counts)
	lines.Add("a b c d e f g h i j k l m n o")
	job.Step()
	require.Len(t, counts.Last(), 15)
}

func TestTableIsReplaced(t *testing.T) {
	in, out := streamtest.NewInput[string]("in"), streamtest.NewOutput[int]("out")
	job := streamtest.Start(t, func(job *dstream.Job) error {
		prices := dstream.NewTable(job, "prices", func(context.Context, func(string, int)) error { return errors.New("no database") })
		out.Capture(dstream.Lookup(in.Stream(job), prices, strings.ToLower, func(_ string, price int, _ bool) int { return price }))
		return nil
	}, streamtest.Table("prices", map[string]int{"tea": 3}))
	in.Add("Tea")
	job.Step()
	require.Equal(t, []int{3}, out.Rows())
}

func TestDeadLettersAreKeptAcrossRuns(t *testing.T) {
	in := streamtest.NewInput[int]("in")
	job := streamtest.Start(t, func(job *dstream.Job) error {
		streamtest.NewOutput[int]("out").Capture(dstream.Map(in.Stream(job), func(n int) int { return 6 / n }))
		return nil
	}, streamtest.Settings(func(s *driver.Settings) { s.OnError = "set-aside" }))
	in.Add(0, 1)
	job.Step()
	job.Crash()
	in.Add(0)
	job.Finish()
	require.Len(t, job.DeadLetters(), 2)
	require.Contains(t, job.DeadLetters()[0].Error, "divide by zero")
}

func TestStandInThatFitsNothingIsRefused(t *testing.T) {
	for want, option := range map[string]streamtest.Option{
		`no source named "words", only ["lines"`:              streamtest.NewInput[string]("words"),
		`the source "lines" has rows of type string, not int`: streamtest.NewInput[int]("lines"),
		`no sink named "totals", only ["counts" "print"]`:     streamtest.NewOutput[count]("totals"),
		`no table named "prices"`:                             streamtest.Table("prices", map[int]int{}),
	} {
		var err error
		streamtest.Start(t, wordcount, option, streamtest.Catch(&err)).Step()
		require.ErrorContains(t, err, want)
	}
}
