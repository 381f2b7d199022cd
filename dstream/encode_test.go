package dstream_test

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/sinks"
	"github.com/weirstream/weir/streamtest"
)

// checked is a sink whose Encode first passes the rows to check.
type checked struct {
	dstream.Sink[int]
	check func(rows []int) error
}

func (c checked) Encode(part []byte, rows []int) ([]byte, error) {
	if err := c.check(rows); err != nil {
		return nil, err
	}
	return c.Sink.Encode(part, rows)
}

func TestATransientEncodeErrorRetriesTheTaskAndSetsNoRowAside(t *testing.T) {
	var calls atomic.Int32
	in := streamtest.NewInput[int]("in")
	job := streamtest.Start(t, func(job *dstream.Job) error {
		in.Stream(job).WriteTo(checked{sinks.JSONLines[int](t.TempDir()), func(rows []int) error {
			if len(rows) != 3 {
				t.Errorf("the rows were tried one by one: %v", rows)
			}
			if calls.Add(1) == 1 {
				return dstream.Transient(errors.New("the registry is down"))
			}
			return nil
		}})
		return nil
	}, streamtest.Settings(func(s *driver.Settings) { s.OnError = "set-aside" }))
	in.Add(1, 2, 3)
	job.Step()
	require.EqualValues(t, 2, calls.Load())
	require.Empty(t, job.DeadLetters())
}
