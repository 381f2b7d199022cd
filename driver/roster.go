package driver

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/executor"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/rpc"
	"github.com/weirstream/weir/internal/store/relay"
	"github.com/weirstream/weir/scheduler"
)

// homeID is the executor in the driver's own process.
const homeID scheduler.ExecutorID = plan.Home

// A roster is the executors of a run.
type roster struct {
	peers       map[scheduler.ExecutorID]*peer
	slots       int // that take any task
	lastAttempt uint64
	joined      int // ever

	network     rpc.Network
	addr        string // at which workers reach the driver
	pool        *rpc.Pool
	admitted    atomic.Int64
	provisioner provisioner // nil unless the job asks for its workers
	rigged      riggedWorkers
}

// A provisioner keeps workers running. It is a [cluster.Provisioner], or the rig's.
type provisioner interface {
	Set(cluster.Want)
	Expected() int
	Share(node string) int
	Rivals(node string) int
}

// A peer is an executor.
type peer struct {
	scheduler.Executor
	offer
	sharers int       // of its memory budget, as it was last told
	leaving time.Time // when it asked to leave, if it has
	retired bool      // it gets no new work

	addr string
	conn rpc.Conn
	ctx  context.Context // ends when it is lost, and so fails every call to it
	lose context.CancelCauseFunc
}

func (d *Driver) openExecutors() error {
	r, c := &d.roster, d.checkpoint
	r.peers = map[scheduler.ExecutorID]*peer{}
	d.alarm = time.AfterFunc(time.Hour, func() { d.post(func() { d.decide(scheduler.Woke{}) }) })
	d.onClose(func() error { d.alarm.Stop(); return nil })

	clustered := d.launch.Kind == cluster.Driver || d.rig != nil && d.rig.Workers > 0
	r.network = rpc.InMemory()
	if d.launch.Kind != cluster.Standalone {
		r.network = rpc.TCP(d.launch.Secret)
	}
	r.pool = rpc.NewPool(r.network)
	own := offerOf(d.launch, d.settings)
	slots := own.slots(d.settings, d.graph)
	d.home = executor.New(executor.Config{
		ID: homeID, Graph: d.graph, Slots: slots, Memory: memoryBudget(d.settings), OnError: policyOf(d.settings),
		Store: c.Store, Checkpoint: c.id, Epoch: c.Epoch(), Driver: d.mux, Peers: r.pool, Log: d.log,
	}, d.mux)
	d.onClose(d.home.Close)
	if d.launch.Kind != cluster.Standalone || d.rig != nil {
		if err := d.listen(); err != nil {
			return err
		}
	}
	home := scheduler.Executor{ID: homeID, Host: d.launch.Advertise, Slots: slots, Driver: true, Reserved: clustered}
	d.join(d.newPeer(home, own, r.addr, d.mux))
	if d.rig != nil {
		return d.startRiggedWorkers()
	}
	if clustered {
		return d.provision()
	}
	return nil
}

// listen serves workers: their registration, the checkpoint, and the blocks of the driver's executor.
func (d *Driver) listen() (err error) {
	r := &d.roster
	server, err := r.network.Serve(anyPort(d.launch.Host), d.mux, d.home.RegisterFlight)
	if err != nil {
		return err
	}
	d.onClose(func() error {
		server.Close()
		r.pool.Close()
		return nil
	})
	r.addr = advertised(server.Addr(), d.launch.Advertise)
	relay.Serve(d.mux, d.checkpoint.Store)
	getOrders.Handle(d.mux, d.orders)
	register.Handle(d.mux, d.admit)
	cluster.Stop.Handle(d.mux, func(_ context.Context, request cluster.StopRequest) (struct{}, error) {
		d.stop()
		if request.Now {
			d.fail(errors.New("stopped at once by weir stop --now"))
		}
		return struct{}{}, nil
	})
	return nil
}

func (d *Driver) provision() error {
	d.scaling.asked = d.want()
	p, err := cluster.Provision(d.stopping, d.launch, d.roster.addr, d.scaling.asked)
	if err == nil {
		d.roster.provisioner = p
		d.onClose(func() error { p.Close(); return nil })
	}
	return err
}

// workerPatience is how long the first batch waits for all workers, once it has one.
const workerPatience = 10 * time.Second

// awaitWorkers holds the first batch until the workers are there, so that work is spread from the start.
func (d *Driver) awaitWorkers() error {
	r := &d.roster
	if r.provisioner == nil {
		return nil
	}
	all := func() bool { return len(r.peers)-1 >= max(r.provisioner.Expected(), 1) }
	if err := d.sleep(workerPatience, all); err != nil || r.slots > 0 {
		return err
	}
	if d.stopping.Err() == nil {
		d.log.Warn("waiting for a worker; see weir nodes, and the executors' logs")
	}
	return await(d, func() bool { return r.slots > 0 }, d.stopping.Done())
}

func (d *Driver) newPeer(e scheduler.Executor, o offer, addr string, conn rpc.Conn) *peer {
	p := &peer{Executor: e, offer: o, sharers: 1, addr: addr, conn: conn}
	p.ctx, p.lose = context.WithCancelCause(d.ctx)
	return p
}

// join puts an executor to work until it is lost.
func (d *Driver) join(p *peer) {
	r := &d.roster
	r.peers[p.ID] = p
	r.countSlots()
	r.joined++
	d.log.Info("an executor joined", "executor", p.ID, "slots", p.Slots)
	d.decide(scheduler.Joined{Executor: p.Executor})
	d.background.Go(func() {
		d.watch(p)
		d.post(func() { d.part(p) })
	})
}

func (d *Driver) part(p *peer) {
	if d.ctx.Err() != nil {
		return
	}
	r := &d.roster
	delete(r.peers, p.ID)
	r.countSlots()
	r.pool.Forget(p.addr)
	if cause := context.Cause(p.ctx); errors.Is(cause, errRelieved) {
		d.log.Info("an executor handed over and left", "executor", p.ID)
	} else {
		d.log.Warn("an executor was lost; its work moves to the others", "executor", p.ID, "cause", cause)
	}
	d.decide(scheduler.Lost{Executor: p.ID})
}

// working reports whether the executor takes any task.
func (p *peer) working() bool { return !p.Reserved && !p.retired && p.ctx.Err() == nil }

// count returns how many executors match.
func (r *roster) count(match func(*peer) bool) (n int) {
	for _, p := range r.peers {
		if match(p) {
			n++
		}
	}
	return n
}

func (r *roster) countSlots() {
	r.slots = 0
	for _, p := range r.peers {
		if p.working() {
			r.slots += p.Slots
		}
	}
}

// An executor is pinged every beatEvery, and lost if it takes longer than beatTimeout to answer.
const beatEvery, beatTimeout = 400 * time.Millisecond, 2 * time.Second

// watch returns when an executor is lost. A broken connection shows at once; only silence takes time.
func (d *Driver) watch(p *peer) {
	for ticks := time.Tick(beatEvery); ; {
		select {
		case <-p.ctx.Done():
			return
		case <-ticks:
		}
		beat := executor.Heartbeat{Current: map[int]uint64{}}
		for node, s := range d.shuffles {
			if s.node.State != nil {
				beat.Current[node] = s.oldest.Load()
			}
		}
		ctx, cancel := context.WithTimeout(p.ctx, beatTimeout)
		health, err := executor.Ping.Do(ctx, p.conn, beat)
		cancel()
		if err == nil && health.Leaving {
			d.post(func() { d.askedToLeave(p) })
		}
		if err != nil && !p.Driver {
			p.lose(fmt.Errorf("heartbeat: %w", err))
		}
	}
}
