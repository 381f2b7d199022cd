package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/examples/internal/exampletest"
	"github.com/weirstream/weir/examples/internal/spec"
	"github.com/weirstream/weir/streamtest"
)

// tables returns shuffled rows of both tables, and the counts of their join.
func tables(random *rand.Rand) (customers, orders []string, want map[string]int64) {
	all, segmentOf := append([]string{"UNLISTED"}, segments...), map[int]string{}
	for _, key := range random.Perm(100) {
		segmentOf[key] = all[random.IntN(len(all))]
		customers = append(customers, fmt.Sprintf("%d|Customer#%d|an address, \"quoted\"|1|25-989|711.56|%s|a comment|", key, key, segmentOf[key]))
	}
	want = map[string]int64{}
	for i := range 1000 {
		key := random.IntN(110) // some orders have no customer
		orders = append(orders, fmt.Sprintf("%d|%d|O|172799.49|1996-01-02|5-LOW|Clerk#1|0|a comment|", i, key))
		if segment, ok := segmentOf[key]; ok {
			want[segment]++
		}
	}
	return customers, orders, want
}

func latest(rows []count) map[string]int64 {
	counts := map[string]int64{}
	for _, row := range rows {
		counts[row.Segment] = row.Count
	}
	return counts
}

// feed adds some of the lines to an input, and returns the rest.
func feed[T any](t *testing.T, in *streamtest.Input[T], parse func(string) (T, error), lines []string, most int) []string {
	n := min(most, len(lines))
	for _, line := range lines[:n] {
		row, err := parse(line)
		require.NoError(t, err)
		in.Add(row)
	}
	return lines[n:]
}

func TestAnyInterleavingGivesTheCountsOfTheJoin(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		customers, orders, want := tables(random)
		left, right := streamtest.NewInput[customer]("customers"), streamtest.NewInput[order]("orders")
		out := streamtest.NewOutput[count](spec.Sink[count](spec.Output{}).Info().Name)
		job := streamtest.Start(t, streamtest.Configured(build, config{}), left, right, out, streamtest.Executors(3), streamtest.Partitions(int(seed)+2))
		for len(customers)+len(orders) > 0 {
			customers = feed(t, left, parseCustomer, customers, random.IntN(40))
			orders = feed(t, right, parseOrder, orders, random.IntN(400))
			job.Step()
			if random.IntN(3) == 0 {
				job.Restart()
			}
		}
		require.Equal(t, want, latest(out.Rows()))
	}
}

func TestReadsTablesFromFiles(t *testing.T) {
	dir := t.TempDir()
	customers, orders, want := tables(rand.New(rand.NewPCG(1, 2)))
	table := func(name string, lines []string) []spec.Input {
		path, input := filepath.Join(dir, name), spec.Input{}
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
		require.NoError(t, input.UnmarshalText([]byte(path)))
		return []spec.Input{input}
	}
	cfg := config{Customers: table("customer.tbl", customers), Orders: table("orders.tbl", orders)}
	require.NoError(t, cfg.Output.UnmarshalText([]byte(filepath.Join(dir, "out"))))
	settings := driver.Defaults()
	settings.Checkpoint, settings.Drain = filepath.Join(dir, "state"), true
	require.NoError(t, driver.Run(t.Context(), "hyracks", settings, cfg, build))
	require.Equal(t, want, latest(exampletest.Output[count](t, filepath.Join(dir, "out"))))

	cfg.Orders = nil
	require.ErrorContains(t, driver.Run(t.Context(), "hyracks", settings, cfg, build), "give both")
}

func TestABadRowNamesItsFault(t *testing.T) {
	_, err := parseCustomer("1|too|short|")
	require.EqualError(t, err, "the row has no value in column 7")
	_, err = parseOrder("1|x|")
	require.ErrorContains(t, err, `parsing "x"`)
}
