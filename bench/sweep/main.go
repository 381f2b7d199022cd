// Sweep times one operator, shape of row, or kind of file on generated rows, through the public API.
// bench/wide runs all of its cases.
//
//	sweep --case NAME --rows N --finish
package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/receivers"
)

type config struct {
	Case   string        `help:"what to time"`
	Rows   int64         `help:"rows to generate" default:"1000000"`
	Keys   int64         `help:"distinct keys among them" default:"100000"`
	Window time.Duration `help:"length of windows; a second of event time has 100,000 rows" default:"10s"`
	Folder string        `help:"where the cases of files write and read"`
	Expect bool          `help:"only print the total that the case should end with, if that is known"`
}

// A sweep is a job under construction.
type sweep struct {
	*dstream.Job
	config
}

// generate gives each row a scattered key and its index.
func generate[T any](s sweep, name string, row func(key, index int64) T) dstream.DStream[T] {
	return dstream.Read(s.Job, receivers.Generate(name, func(i int64) T { return row(scatter(name, i)%s.Keys, i) }, receivers.Limit(s.Rows)))
}

func scatter(stream string, index int64) int64 {
	scattered := (uint64(index) + uint64(len(stream))<<40) * 0x9e3779b97f4a7c15
	return int64((scattered ^ scattered>>32) * 0xbf58476d1ce4e5b9 >> 1)
}

// count prints how many rows a stream has given.
func count[T any](s dstream.DStream[T]) {
	printTotal(dstream.Map(s, func(T) bool { return true }))
}

func printTotal(s dstream.DStream[bool]) {
	dstream.RunningReduceByKey(dstream.Map(dstream.Count(s), func(n int64) pair { return pair{Value: n} }), dstream.Sum).Named("total").Print()
}

func main() {
	cases := maps.Clone(operators)
	maps.Copy(cases, shapes)
	maps.Copy(cases, files)
	driver.Main("sweep", func(job *dstream.Job, cfg config) error {
		build, ok := cases[cfg.Case]
		if !ok {
			return fmt.Errorf("--case is one of %v", slices.Sorted(maps.Keys(cases)))
		}
		if cfg.Expect {
			if total, known := expected(cfg); known {
				fmt.Println(pair{Value: total})
			}
			os.Exit(0)
		}
		build(sweep{job, cfg})
		return nil
	})
}
