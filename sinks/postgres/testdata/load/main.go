// Load appends the numbers below 20,000 to the table "numbers", and keeps a count for each last digit
// in the table "digits".
package main

import (
	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/sinks/postgres"
)

type config struct {
	Database dstream.Secret
	Schema   string
}

type number struct{ N int64 }

func main() {
	driver.Main("load", func(job *dstream.Job, cfg config) error {
		numbers := dstream.Read(job, receivers.Generate("numbers", func(i int64) number { return number{i} }, receivers.Limit(20_000), receivers.Rate(2000)))
		numbers.WriteTo(postgres.Append[number](cfg.Database, cfg.Schema+".numbers"))
		digits := dstream.RunningCountByValue(dstream.Map(numbers, func(n number) int64 { return n.N % 10 }))
		digits.WriteTo(postgres.Upsert[dstream.Pair[int64, int64]](cfg.Database, cfg.Schema+".digits", "key"))
		return nil
	})
}
