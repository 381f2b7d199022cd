//go:build unix

package chaos_test

import (
	"context"
	"flag"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/clustertest"
)

var (
	faultCount = flag.Int("faults", 0, "how many faults to inject; 0 is one of each kind")
	seed       = flag.Uint64("seed", 1, "chooses the faults")
)

// A storm is a detached job on three nodes, with input flowing by files and by HTTP.
type storm struct {
	*ledger
	rand   *rand.Rand
	faults map[string]func()
	slow   map[string]func() // injected less often
}

func newStorm(l *ledger) *storm {
	s := &storm{ledger: l, rand: rand.New(rand.NewPCG(*seed, 0)), slow: map[string]func(){}}
	s.faults = map[string]func(){
		"kill a worker":     func() { s.signal(syscall.SIGKILL, s.worker()) },
		"kill the driver":   func() { s.signal(syscall.SIGKILL, s.driver().PID) },
		"kill a daemon":     func() { s.reboot(s.Nodes[s.rand.IntN(len(s.Nodes))]) },
		"freeze a worker":   func() { s.freeze(s.worker()) },
		"freeze the driver": func() { s.freeze(s.driver().PID) },
		"freeze a daemon":   func() { s.freeze(s.Nodes[s.rand.IntN(len(s.Nodes))].PID()) },
	}
	return s
}

func (s *storm) driver() cluster.App {
	return s.AwaitApp("ledger", "to run", func(a cluster.App) bool { return a.State == cluster.Running && a.PID > 0 })
}

func (s *storm) worker() int {
	var pids []int
	clustertest.Await(s.t, "a worker", func() bool {
		for _, node := range s.Status().Nodes {
			for _, w := range node.Workers {
				pids = append(pids, w.PID)
			}
		}
		return pids != nil
	})
	return pids[s.rand.IntN(len(pids))]
}

// signal allows for a process that has just exited, and returns its handle.
func (s *storm) signal(sig os.Signal, pid int) *os.Process {
	require.Positive(s.t, pid)
	process, err := os.FindProcess(pid)
	require.NoError(s.t, err)
	_ = process.Signal(sig)
	return process
}

// outage waits for a moment or, one time in four, for longer than it takes to be given up.
func (s *storm) outage() {
	length := time.Duration(s.rand.Int64N(int64(500 * time.Millisecond)))
	if s.rand.IntN(4) == 0 {
		length = 2*time.Second + 6*length
	}
	time.Sleep(length)
}

func (s *storm) freeze(pid int) {
	process := s.signal(syscall.SIGSTOP, pid)
	s.outage()
	_ = process.Signal(syscall.SIGCONT)
}

func (s *storm) reboot(n *clustertest.Node) {
	n.Kill()
	s.Restart(n)
}

// schedule returns rounds of all kinds of fault, each in an order of its own. Every tenth has the slow kinds too.
func (s *storm) schedule() (kinds []string) {
	quick, slow := slices.Sorted(maps.Keys(s.faults)), slices.Sorted(maps.Keys(s.slow))
	maps.Copy(s.faults, s.slow)
	count := max(*faultCount, len(s.faults))
	for i := 0; len(kinds) < count; i++ {
		round := slices.Clone(quick)
		if i%10 == 0 {
			round = append(round, slow...)
		}
		s.rand.Shuffle(len(round), func(a, b int) { round[a], round[b] = round[b], round[a] })
		kinds = append(kinds, round...)
	}
	return kinds[:count]
}

// run injects the faults, and checks the result. The job listens on one address, and is sought at all of addrs.
func (s *storm) run(listen string, addrs ...string) {
	s.Detach(ledgerJob, s.flags("--listen", listen)...)
	defer func() {
		if s.t.Failed() {
			s.Weir("logs", "ledger").Wait()
		}
	}()
	stopFeeding := s.feed(addrs)
	s.flow(1)
	counts := map[string]int{}
	for i, kind := range s.schedule() {
		start := time.Now()
		s.faults[kind]()
		counts[kind]++
		if s.rand.IntN(3) > 0 { // otherwise the next fault strikes during recovery
			s.flow(1)
		}
		s.t.Log(i, kind, time.Since(start).Round(time.Millisecond))
	}
	stopFeeding()
	s.flow(1)
	s.driver()
	s.Weir("stop", "ledger").Succeeds()
	s.check()
	s.t.Log(len(s.rows), "rows, each written and counted once, through", counts)
}

// feed gives the job input until the function that it returns is called, which waits for the last acknowledgement.
func (s *storm) feed(addrs []string) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var feeders sync.WaitGroup
	s.t.Cleanup(feeders.Wait)
	repeat := func(period time.Duration, send func()) {
		feeders.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(period) {
				send()
			}
		})
	}
	repeat(50*time.Millisecond, func() { s.post(20, addrs) })
	repeat(500*time.Millisecond, func() {
		if err := s.drop(200); err != nil {
			s.t.Error(err)
		}
	})
	return func() {
		cancel()
		feeders.Wait()
	}
}

func TestNothingIsLostOrDoubledThroughKillsAndFreezes(t *testing.T) {
	t.Parallel()
	addr := freeAddr(t)
	newStorm(newLedger(t, 3)).run(addr, addr)
}

// With no receiver and a backlog of many batches, each of them has a head start.
func TestNothingIsLostOrDoubledThroughFaultsInABacklog(t *testing.T) {
	t.Parallel()
	s := newStorm(newLedger(t, 2))
	s.Detach(ledgerJob, s.flags("--set", "batch.max_bytes=64KiB")...)
	for _, kind := range []string{"kill a worker", "freeze a worker", "kill the driver"} {
		s.flow(1)
		before := s.written()
		require.NoError(t, s.drop(200_000))
		clustertest.Await(t, "the backlog to be begun", func() bool { return s.written() > before })
		s.faults[kind]()
	}
	s.flow(1)
	s.driver()
	s.Weir("stop", "ledger").Succeeds()
	s.check()
}
