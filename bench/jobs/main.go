// Jobs runs one benchmark workload on weir, written on the public API as a user would write it.
//
//	jobs WORKLOAD DATA_DIR SCRATCH_DIR [FLAGS]
//
// It drains DATA_DIR/in with a commit for every batch, and writes a sample of the totals to
// SCRATCH_DIR/result.tsv. It also runs under weir submit. The latency workload has no files:
//
//	jobs --workload latency --interval auto --checkpoint DIR
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/receivers"
)

type config struct {
	Workload string `help:"wordcount, ysb, hyracks, bigstate, a Nexmark query such as q5, latency, spill or idle"`
	Data     string `help:"folder that gen filled"`
	Result   string `help:"file for the sampled totals"`

	Sender  string        `help:"for latency: the address that events are served on" default:"127.0.0.1:7390"`
	Measure time.Duration `help:"for latency: how long to warm up, and then to measure" default:"20s"`
}

var workloads = map[string]func(*dstream.Job, config){
	"wordcount": wordcount, "ysb": ysb, "hyracks": hyracks, "bigstate": bigstate, "latency": latency, "idle": idle, "spill": spill,
	"q1": convertCurrency, "q2": selectBids, "q3": localItems, "q4": averagePrice,
	"q5": hotItems, "q7": highestBid, "q8": newSellers, "q11": bidderSessions,
}

// idle prints one row, which shows what starting costs.
func idle(job *dstream.Job, _ config) {
	dstream.Read(job, receivers.Generate("one", func(i int64) int64 { return i }, receivers.Limit(1))).Print()
}

func main() {
	if args := os.Args; len(args) >= 4 && !strings.HasPrefix(args[1], "-") {
		os.Args = append([]string{
			args[0], "--workload", args[1], "--data", args[2], "--finish",
			"--result", filepath.Join(args[3], "result.tsv"), "--checkpoint", filepath.Join(args[3], "checkpoint"),
		}, args[4:]...)
	}
	driver.Main("jobs", func(job *dstream.Job, cfg config) error {
		build, ok := workloads[cfg.Workload]
		if !ok {
			return fmt.Errorf("unknown workload %q; see --help", cfg.Workload)
		}
		build(job, cfg)
		return nil
	})
}
