package checkpoint_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/rig"
	"github.com/weirstream/weir/internal/store"
)

// A world is all that outlives a job's runs but the checkpoint: the clock, the inputs and the outputs.
type world struct {
	clock  atomic.Int64
	topic  topic
	sender sender
	rows   destination[row]   // rolls
	totals destination[total] // keeps a marker
	calls  calls
	// trip, if set, is called in the job's tasks, before and after its shuffle.
	trip func() error
}

type row struct {
	ID  int
	Pad string
}

type tally struct {
	Count, Sum int
	Pad        string
}

type total = dstream.Pair[int, tally]

func newWorld() *world {
	w := &world{topic: topic{name: "topic"}, rows: destination[row]{name: "rows", rolls: true}, totals: destination[total]{name: "totals"}}
	w.clock.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	return w
}

func (w *world) now() time.Time { return time.Unix(0, w.clock.Load()) }

// large is too much for a blob to ride in the log.
var large = strings.Repeat("x", 270<<10)

// job has every part that the commit protocol must keep in step.
func (w *world) job(r *run) func(*dstream.Job) {
	return func(job *dstream.Job) {
		ids := dstream.Union(dstream.Read(job, w.topic.source()), dstream.Read(job, dstream.FromReceiver[int](receiver{&w.sender, r})))
		rows := dstream.Map(ids, func(id int) row { return row{ID: id, Pad: map[int]string{7: large}[id]} })
		rows.WriteTo(&w.rows)
		ids.ForeachPartition(w.calls.record)
		tallies := dstream.Map(rows, func(r row) total { return dstream.KV(r.ID%5, tally{1, r.ID, r.Pad}) })
		totals := dstream.RunningReduceByKey(tallies, func(a, b tally) tally { return tally{a.Count + b.Count, a.Sum + b.Sum, a.Pad + b.Pad} })
		dstream.Map(totals, func(t total) total { t.Value.Pad = ""; return t }).WriteTo(&w.totals)
		if w.trip != nil {
			rows.ForeachPartition(func(context.Context, dstream.Token, iter.Seq[row]) error { return w.trip() })
			totals.ForeachPartition(func(context.Context, dstream.Token, iter.Seq[total]) error { return w.trip() })
		}
	}
}

// check compares the outputs with the inputs, as multisets.
func (w *world) check() error {
	want, wantTotals := append(w.topic.all(), w.sender.all()...), map[int]tally{}
	for _, id := range want {
		wantTotals[id%5] = tally{Count: wantTotals[id%5].Count + 1, Sum: wantTotals[id%5].Sum + id}
	}
	var written []int
	for _, r := range w.rows.all() {
		written = append(written, r.ID)
	}
	totals := map[int]tally{}
	for _, t := range w.totals.all() {
		if t.Value.Count <= totals[t.Key].Count {
			return fmt.Errorf("wrong result: the total %v follows %v", t, totals[t.Key])
		}
		totals[t.Key] = t.Value
	}
	if !maps.Equal(totals, wantTotals) {
		return fmt.Errorf("wrong result: the totals are %v and should be %v", totals, wantTotals)
	}
	called, err := w.calls.all()
	return errors.Join(err, sameIDs("the rolling sink", written, want), sameIDs("ForeachPartition", called, want))
}

func sameIDs(what string, got, want []int) error {
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("wrong result: %s got %v and should have got %v", what, got, want)
	}
	return nil
}

// A run is one driver, stepped by hand.
type run struct {
	rig.Controls
	world *world
	inbox atomic.Pointer[dstream.Inbox[int]]
}

// A launch is how a run is started.
type launch struct {
	driver.Settings
	name    string
	workers int
	job     func(*dstream.Job)
}

type option func(*launch)

func fresh(l *launch) { l.Fresh = true }

func running(job func(*dstream.Job)) option { return func(l *launch) { l.job = job } }

func (w *world) start(s store.Store, options ...option) (*run, error) {
	r := &run{world: w}
	l := launch{Settings: driver.Defaults(), name: "test", job: w.job(r)}
	l.Slots, l.KeyGroups, l.Memory = 2, 16, 1<<30
	for _, option := range options {
		option(&l)
	}
	surroundings := &rig.Rig{Store: s, Now: w.now, Workers: l.workers, Log: slog.New(slog.DiscardHandler)}
	_, err := driver.Start(rig.With(context.Background(), surroundings), l.name, l.Settings, l.job, func(job *dstream.Job, build func(*dstream.Job)) error {
		build(job)
		return nil
	})
	r.Controls = surroundings.Controls
	return r, err
}

// step adds input, and runs a batch. Each call adds some, so no batch can be planned twice alike by chance.
func (r *run) step() error {
	w := r.world
	w.topic.grow(4)
	w.sender.add()
	if inbox := r.inbox.Load(); inbox != nil {
		_ = w.sender.flush(context.Background(), *inbox) // what is not acknowledged is sent again
	}
	w.clock.Add(int64(time.Second))
	return r.Step()
}

func (r *run) steps(n int) (err error) {
	for ; n > 0 && err == nil; n-- {
		err = r.step()
	}
	return err
}

// live runs the job for some batches, drains it and stops it.
func (w *world) live(s store.Store, steps int, options ...option) error {
	r, err := w.start(s, options...)
	if err != nil {
		return err
	}
	if err = r.steps(steps); err == nil {
		err = r.Drain()
	}
	return errors.Join(err, r.Close(true))
}

// finish takes the job to its end and checks the results.
func (w *world) finish(s store.Store, options ...option) error {
	if err := w.live(s, 1, options...); err != nil {
		return err
	}
	return w.check()
}

// A topic is a replayable source of the numbers from its base on, in two partitions.
type topic struct {
	name string
	base int
	end  atomic.Int64 // in each partition
}

type span struct{ Partition, From, To int }

func (t *topic) grow(rows int)               { t.end.Add(int64(rows / 2)) }
func (t *topic) source() dstream.Source[int] { return dstream.FromReplayable[int, int, span](t) }
func (t *topic) Info() dstream.SourceInfo    { return dstream.SourceInfo{Name: t.name} }

func (t *topic) all() (ids []int) {
	for i := range 2 * int(t.end.Load()) {
		ids = append(ids, t.base+i)
	}
	return ids
}

func (t *topic) Plan(_ context.Context, at *dstream.Positions[int], limits dstream.Limits) (dstream.Offer[span], error) {
	offer, end := dstream.Offer[span]{Ended: limits.Draining}, int(t.end.Load())
	for i, partition := range []string{"even", "odd"} {
		if from, _ := at.Get(partition); from < end {
			offer.Splits = append(offer.Splits, dstream.Split[span]{Partition: partition, Range: span{i, from, end}, Bytes: 8})
			at.Set(partition, end)
		}
	}
	return offer, nil
}

func (t *topic) Read(_ context.Context, s span, out dstream.Emitter[int]) error {
	var ids []int
	for i := s.From; i < s.To; i++ {
		ids = append(ids, t.base+2*i+s.Partition)
	}
	return out.Emit(ids)
}

// A sender pushes blocks of one number under idempotency keys, each until it is acknowledged.
type sender struct {
	mu      sync.Mutex
	sent    []int
	unacked []int
}

func (s *sender) add() {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := 1_000_000 + len(s.sent)
	s.sent, s.unacked = append(s.sent, id), append(s.unacked, id)
}

func (s *sender) all() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.sent)
}

func (s *sender) flush(ctx context.Context, inbox dstream.Inbox[int]) error {
	s.mu.Lock()
	unacked := slices.Clone(s.unacked)
	s.mu.Unlock()
	for _, id := range unacked {
		if err := inbox.Store(ctx, dstream.Block[int]{Rows: []int{id}, Key: fmt.Sprint(id)}); err != nil {
			return err
		}
		s.mu.Lock()
		s.unacked = slices.DeleteFunc(s.unacked, func(other int) bool { return other == id })
		s.mu.Unlock()
	}
	return nil
}

type receiver struct {
	sender *sender
	run    *run
}

func (receiver) Info() dstream.SourceInfo {
	return dstream.SourceInfo{Name: "pushed", Acknowledges: true}
}

func (r receiver) Receive(ctx context.Context, inbox dstream.Inbox[int]) error {
	r.run.inbox.Store(&inbox)
	select {
	case <-ctx.Done():
		return nil
	case <-inbox.Draining():
		return r.sender.flush(ctx, inbox)
	}
}

// A destination is an exactly-once sink. If it rolls it works like a folder, in which a delivery is a
// file that is never replaced, and otherwise like a database with a marker.
type destination[T any] struct {
	name   string
	rolls  bool
	broken atomic.Bool

	mu   sync.Mutex
	seen map[string]bool // files or parts
	rows []T
}

func (d *destination[T]) Info() dstream.SinkInfo {
	if d.rolls {
		return dstream.SinkInfo{Name: d.name, RollBytes: 1 << 20, RollAge: time.Hour}
	}
	return dstream.SinkInfo{Name: d.name}
}

func (d *destination[T]) Encode(part []byte, rows []T) ([]byte, error) {
	for _, r := range rows {
		if padded, ok := any(r).(row); ok && padded.Pad != "" { // JSON is slow
			part, r = append(part, padded.Pad...), any(row{ID: padded.ID}).(T)
		}
		line, err := json.Marshal(r)
		if err != nil {
			return nil, err
		}
		part = append(append(part, line...), '\n')
	}
	return part, nil
}

func (d *destination[T]) Open(_ context.Context, output dstream.Output) (dstream.Publisher, error) {
	return publisher[T]{d, output}, nil
}

func (d *destination[T]) all() []T {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.rows)
}

func (d *destination[T]) put(output dstream.Output, seq uint64, lines string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := fmt.Sprint(output, seq)
	if d.seen[key] {
		return nil
	}
	if d.seen == nil {
		d.seen = map[string]bool{}
	}
	d.seen[key] = true
	for line := range strings.Lines(lines) {
		var r T
		if err := json.Unmarshal([]byte(strings.TrimPrefix(line, large)), &r); err != nil {
			return dstream.Permanent(err)
		}
		d.rows = append(d.rows, r)
	}
	return nil
}

type publisher[T any] struct {
	*destination[T]
	output dstream.Output
}

func (publisher[T]) Close() error { return nil }

var errBroken = errors.New("the destination is broken")

func (p publisher[T]) Publish(_ context.Context, delivery dstream.Delivery) error {
	if p.broken.Load() {
		return dstream.Permanent(errBroken)
	}
	var file []byte
	for part, err := range delivery.Parts {
		file = append(file, part.Data...)
		if err == nil && !p.rolls {
			err = p.put(p.output, part.Seq, string(part.Data))
		}
		if err != nil {
			return err
		}
	}
	if p.rolls {
		return p.put(p.output, delivery.First, string(file))
	}
	return nil
}

// calls is a destination that skips the tokens which it has seen.
type calls struct {
	mu      sync.Mutex
	byToken map[dstream.Token][]int
	err     error
}

func (c *calls) record(ctx context.Context, token dstream.Token, rows iter.Seq[int]) error {
	ids := slices.Collect(rows)
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() != nil { // the rows may be cut short
		return ctx.Err()
	}
	if c.byToken == nil {
		c.byToken = map[dstream.Token][]int{}
	}
	if earlier, seen := c.byToken[token]; seen && !slices.Equal(earlier, ids) {
		c.err = fmt.Errorf("wrong result: the token %s had %v and then %v", token, earlier, ids)
	}
	c.byToken[token] = ids
	return nil
}

func (c *calls) all() ([]int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Concat(slices.Collect(maps.Values(c.byToken))...), c.err
}
