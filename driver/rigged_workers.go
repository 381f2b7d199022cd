package driver

import (
	"context"
	"fmt"
	"sync"

	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/plan"
)

// riggedWorkers are workers that run in the driver's process, and the provisioner of a rigged job.
// They follow changes in what is wanted, but one that dies is not replaced.
type riggedWorkers struct {
	d        *Driver
	mu       sync.Mutex // guards workers, for KillWorker
	workers  []*riggedWorker
	slots    int
	replayed bool
}

type riggedWorker struct {
	node        string
	kill, leave context.CancelFunc
	leaving     bool
	ended       bool
	err         error
}

func (d *Driver) startRiggedWorkers() error {
	rigged := &d.roster.rigged
	rigged.d = d
	if d.rig.Workers > 0 {
		d.roster.provisioner, d.scaling.asked = rigged, d.want()
		rigged.slots = d.scaling.asked.Slots
	}
	for range d.rig.Workers {
		if err := (controls{d}).AddWorker(); err != nil {
			return err
		}
	}
	return nil
}

func (r *riggedWorkers) start() *riggedWorker {
	r.mu.Lock()
	defer r.mu.Unlock()
	d, rw := r.d, &riggedWorker{node: fmt.Sprint("node-", len(r.workers))}
	w := worker{
		launch: cluster.Launch{Driver: d.roster.addr, Node: rw.node}, network: d.roster.network, ownConfig: true, log: d.log,
		graph: func(o *orders) (*plan.Graph, error) { return d.program.graph(o.Settings, d.rig.Swap) },
	}
	ctx, kill := context.WithCancel(d.ctx)
	w.leave, rw.leave = context.WithCancel(context.Background())
	rw.kill, r.workers = kill, append(r.workers, rw)
	d.background.Go(func() {
		err := w.run(ctx)
		d.post(func() { rw.ended, rw.err = true, err })
	})
	return rw
}

// peerOf returns the executor of a worker, or nil if it has not joined or has left.
func (r *riggedWorkers) peerOf(w *riggedWorker) *peer {
	for _, p := range r.d.roster.peers {
		if p.Node == w.node {
			return p
		}
	}
	return nil
}

func (r *riggedWorkers) retire(w *riggedWorker) {
	w.leave()
	if p := r.peerOf(w); p != nil && !w.leaving {
		r.d.post(func() { r.d.askedToLeave(p) }) // sooner than its next heartbeat would
	}
	w.leaving = true
}

func (r *riggedWorkers) staying() (workers []*riggedWorker) {
	for _, w := range r.workers {
		if !w.ended && !w.leaving {
			workers = append(workers, w)
		}
	}
	return workers
}

func (r *riggedWorkers) Set(want cluster.Want) {
	staying := r.staying()
	r.slots = want.Slots
	if want.Workers == 0 {
		return
	}
	for range want.Workers - len(staying) {
		r.start()
	}
	for _, w := range staying[min(want.Workers, len(staying)):] {
		r.retire(w)
	}
}

func (r *riggedWorkers) Expected() int    { return len(r.staying()) }
func (r *riggedWorkers) Share(string) int { return r.slots }
func (*riggedWorkers) Rivals(string) int  { return 0 }

// atRest reports whether all workers have joined or left as they were going to, and all copies are ready.
func (r *riggedWorkers) atRest() bool {
	for _, w := range r.staying() {
		if r.peerOf(w) == nil {
			return false
		}
	}
	for _, s := range r.d.shuffles {
		if s.copying() {
			return false
		}
	}
	return len(r.d.news) == 0 && r.d.roster.count(func(p *peer) bool { return p.ctx.Err() != nil }) == 0
}

func (c controls) AddWorker() error {
	rigged := &c.d.roster.rigged
	w := rigged.start()
	if err := c.d.until(func() bool { return w.ended || rigged.peerOf(w) != nil }); err != nil {
		return err
	}
	return w.err
}

func (c controls) RetireWorker(i int) { c.d.roster.rigged.retire(c.d.roster.rigged.workers[i]) }

func (c controls) KillWorker(i int) {
	rigged := &c.d.roster.rigged
	rigged.mu.Lock()
	defer rigged.mu.Unlock()
	rigged.workers[i].kill()
}
