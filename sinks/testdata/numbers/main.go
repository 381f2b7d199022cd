// Numbers writes 0, 1, 2 and so on to one sink, for tests to kill.
package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/sinks"
	"github.com/weirstream/weir/sinks/parquet"
)

type config struct {
	Sink, To string
	Count    int64
}

type row struct {
	N int64 `json:"n"`
}

func main() {
	driver.Main("numbers", func(job *dstream.Job, cfg config) error {
		const roll = 20 * time.Millisecond
		parity := func(r row) string { return strconv.FormatInt(r.N%2, 10) }
		outputs := map[string]dstream.Sink[row]{
			"jsonl":   sinks.JSONLines[row](cfg.To).RollAge(roll),
			"csv":     sinks.CSV[row](cfg.To).RollAge(roll).ByField("parity", parity),
			"parquet": parquet.Files[row](cfg.To).RollAge(roll),
			"webhook": sinks.Webhook[row](cfg.To, sinks.Batched(100)),
			"func":    sinks.Func("lines", printKeyed),
			"socket":  sinks.Socket[row](cfg.To),
			"console": sinks.Console[row](),
		}
		numbers := receivers.Generate("numbers", func(i int64) row { return row{i} },
			receivers.Rate(10_000), receivers.Limit(cfg.Count), receivers.Partitions(2))
		dstream.Read(job, numbers).WriteTo(outputs[cfg.Sink])
		return nil
	})
}

func printKeyed(_ context.Context, rows []sinks.Item[row]) error {
	for _, keyed := range rows {
		if _, err := fmt.Println(keyed.Key, keyed.Row.N); err != nil {
			return err
		}
	}
	return nil
}
