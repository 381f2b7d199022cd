package receivers_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/receivers"
)

// drainBatches runs a job on source and returns the rows of each batch that had any.
func drainBatches[T any](t *testing.T, source dstream.Source[T], deadLetters string) (batches [][]T, err error) {
	settings := driver.Defaults()
	settings.Drain, settings.Checkpoint, settings.DeadLetters = true, t.TempDir(), deadLetters
	err = driver.Run(t.Context(), "test", settings, struct{}{}, func(job *dstream.Job, _ struct{}) error {
		dstream.Read(job, source).ForeachRDD(func(_ context.Context, batch dstream.Batch[T]) error {
			if rows := batch.Collect(); len(rows) > 0 {
				batches = append(batches, rows)
			}
			return nil
		})
		return nil
	})
	return batches, err
}

func TestDeadLettersOfFilesCanBeReadBack(t *testing.T) {
	in, dead := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(in, "a"), []byte("1\n2\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(in, "b"), []byte("3\nfo\xffur\n"), 0o600))

	numbers, err := drainBatches(t, receivers.Files(in, formats.StringFunc(strconv.Atoi), receivers.MaxFilesPerBatch(1)), dead)
	require.ErrorContains(t, err, "1 dead letter")
	require.Equal(t, [][]int{{1, 2}, {3}}, numbers)

	letters, err := drainBatches(t, receivers.DeadLetters(dead), t.TempDir())
	require.NoError(t, err)
	require.Equal(t, filepath.Join(in, "b")+":2", letters[0][0].Position)
	require.Equal(t, "fo\xffur", string(letters[0][0].Raw))
}

func TestAFileRemovedUnderALoggedPlanBecomesADeadLetter(t *testing.T) {
	in, settings := filepath.Join(t.TempDir(), "in"), driver.Defaults()
	settings.Drain, settings.Checkpoint, settings.DeadLetters = true, t.TempDir(), t.TempDir()
	write := func(name, text string) {
		require.NoError(t, os.MkdirAll(in, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(in, name), []byte(text), 0o600))
	}
	run := func(failure error) (rows []string, err error) {
		err = driver.Run(t.Context(), "test", settings, struct{}{}, func(job *dstream.Job, _ struct{}) error {
			dstream.Read(job, receivers.TextFiles(in)).ForeachRDD(func(_ context.Context, batch dstream.Batch[string]) error {
				rows = append(rows, batch.Collect()...)
				return failure
			})
			return nil
		})
		return rows, err
	}
	write("a", "kept\n")
	write("b", "removed\n")
	_, err := run(dstream.Permanent(errors.New("stopped in the batch")))
	require.ErrorContains(t, err, "stopped in the batch")

	require.NoError(t, os.RemoveAll(in))
	_, err = run(nil)
	require.ErrorContains(t, err, "restore it, or create it empty")

	write("a", "kept\n")
	rows, err := run(nil)
	require.ErrorContains(t, err, "1 dead letter")
	require.Equal(t, []string{"kept"}, rows)
	letters, err := drainBatches(t, receivers.DeadLetters(settings.DeadLetters), t.TempDir())
	require.NoError(t, err)
	require.Equal(t, filepath.Join(in, "b"), letters[0][0].Position)
	require.Contains(t, letters[0][0].Error, "from byte 0 up to 8")

	rows, err = run(nil)
	require.NoError(t, err)
	require.Empty(t, rows)
}

func TestAFileTableKeepsTheLastRowForAKeyAndNamesABadOne(t *testing.T) {
	type price struct{ Item, Cents int64 }
	const items, rows = 1000, 400_000 // several pieces
	path, text := filepath.Join(t.TempDir(), "prices.csv"), []byte("item,cents\n")
	for i := range rows {
		text = fmt.Appendf(text, "%d,%d\n", i%items, i)
	}
	lookUp := func(text []byte) (got []int64, err error) {
		require.NoError(t, os.WriteFile(path, text, 0o600))
		settings := driver.Defaults()
		settings.Drain, settings.Checkpoint = true, t.TempDir()
		err = driver.Run(t.Context(), "test", settings, struct{}{}, func(job *dstream.Job, _ struct{}) error {
			same := func(i int64) int64 { return i }
			prices := receivers.FileTable(job, "prices", path, formats.CSV[price](), func(p price) dstream.Pair[int64, int64] { return dstream.KV(p.Item, p.Cents) })
			asked := dstream.Read(job, receivers.Generate("items", same, receivers.Limit(items)))
			dstream.Lookup(asked, prices, same, func(item, cents int64, _ bool) int64 { return cents - item }).
				ForeachRDD(func(_ context.Context, batch dstream.Batch[int64]) error {
					got = append(got, batch.Collect()...)
					return nil
				})
			return nil
		})
		return got, err
	}
	got, err := lookUp(text)
	require.NoError(t, err)
	require.Equal(t, slices.Repeat([]int64{rows - items}, items), got)
	_, err = lookUp(append(text, "7,free\n"...))
	require.ErrorContains(t, err, fmt.Sprint("prices.csv:", rows+2))
}
