// Command ledger copies numbered rows, and keeps a running count and sum of them for each key.
package main

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"time"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/sinks"
)

type config struct {
	Dir     string `help:"folder that holds the input and gets the output"`
	Listen  string `help:"address that also takes rows by HTTP"`
	Keys    int64  `default:"100" help:"how many keys the rows have"`
	Preload int64  `help:"rows to generate for the state alone"`
	Variant string `help:"a later version of the job: doubled, retyped or broken"`
}

type tally struct{ Count, Sum int64 }

func add(a, b tally) tally { return tally{a.Count + b.Count, a.Sum + b.Sum} }

func main() { driver.Main("ledger", build) }

func build(job *dstream.Job, cfg config) error {
	format := formats.StringFunc(func(line string) (int64, error) { return strconv.ParseInt(line, 10, 64) })
	ids := dstream.Read(job, receivers.Files(filepath.Join(cfg.Dir, "in"), format))
	if cfg.Listen != "" {
		ids = dstream.Union(ids, dstream.Read(job, receivers.HTTP(cfg.Listen, format, receivers.BearerToken(dstream.NewSecret("only-for-the-tests")))))
	}
	dstream.Repartition(ids, 3).WriteTo(sinks.JSONLines[int64](filepath.Join(cfg.Dir, "rows")).RollAge(time.Millisecond))
	if cfg.Preload > 0 {
		ids = dstream.Union(ids, dstream.Read(job, receivers.Generate("preload", func(i int64) int64 { return i }, receivers.Limit(cfg.Preload))))
	}
	count := int64(1)
	switch cfg.Variant {
	case "doubled":
		count = 2
	case "retyped":
		dstream.RunningCountByValue(ids).Named("totals").Print()
		return nil
	case "broken":
		ids.ForeachRDD(func(context.Context, dstream.Batch[int64]) error {
			return dstream.Permanent(errors.New("a bad deploy"))
		})
		return nil
	}
	tallies := dstream.Map(ids, func(id int64) dstream.Pair[int64, tally] { return dstream.KV(id%cfg.Keys, tally{count, id}) })
	totals := dstream.RunningReduceByKey(tallies, add).Named("totals")
	few := dstream.Filter(totals, func(t dstream.Pair[int64, tally]) bool { return t.Key < 100 })
	few.WriteTo(sinks.JSONLines[dstream.Pair[int64, tally]](filepath.Join(cfg.Dir, "totals")))
	return nil
}
