package stateful

import (
	"time"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/table"
)

// A rowStore keeps the rows of one side of a join. The rows of a key in one pane of time form a chain
// through the logs, newest first. So adding a row costs the same however many its key has, and a
// search visits only the panes that it overlaps. Each task has a copy.
type rowStore[K comparable, V any] struct {
	logs       rowLogs[link[V]]
	chainStore flow.Store[paneKey[K], chain]
	chains     *state.Map[paneKey[K], chain]
	// keep is how long a row is needed after its time, or state.Never.
	keep  int64
	panes grid // as wide as a search

	keys      []paneKey[K]
	addresses []address
}

type chain struct {
	Newest   address
	From, To int64 // the least and greatest times in it
}

type link[V any] struct {
	Value    V
	Time     int64
	Older    address
	Greatest int64 // of the times from here on, so that a search can stop early
}

func newRowStore[K comparable, V, U any](k flow.Keyed[U], kind string, width, keep int64) rowStore[K, V] {
	panes := newGrid(max(time.Duration(width), time.Microsecond), 0)
	return rowStore[K, V]{logs: newRowLogs[link[V]](k, kind), chainStore: flow.State[paneKey[K], chain](k, kind), keep: keep, panes: panes}
}

func (s *rowStore[K, V]) enter(g *flow.Group) {
	s.logs.enter(g)
	s.chains = s.chainStore.In(g)
}

// expiry returns when a row is no longer needed.
func (s *rowStore[K, V]) expiry(at int64) int64 {
	if s.keep == state.Never {
		return state.Never
	}
	return at + s.keep + 1
}

// add stores rows, and returns their addresses.
func (s *rowStore[K, V]) add(rows []flow.Pair[K, V], times []int64) []address {
	s.keys, s.addresses = resize(s.keys, len(rows)), resize(s.addresses, len(rows))
	for i := range rows {
		s.keys[i].Key, s.keys[i].Pane = rows[i].Key, s.panes.find(times[i])
	}
	for i, id := range s.chains.EditKeys(s.keys) {
		at, c := times[i], s.chains.Value(max(id, -id))
		if id < 0 {
			*c = chain{nowhere, at, at}
		}
		c.From, c.To = min(c.From, at), max(c.To, at)
		s.panes.find(at)
		c.Newest = s.logs.add(s.panes.from, link[V]{rows[i].Value, at, c.Newest, c.To}, s.expiry(at))
		s.chains.Schedule(max(id, -id), s.expiry(c.To))
		s.addresses[i] = c.Newest
	}
	return s.addresses
}

// findChains returns the chains that may hold matches for rows of the other side: each for a row, which
// is two unless the search has no width.
func findChains[K comparable, V, W any](s *rowStore[K, V], rows []flow.Pair[K, W], times []int64, before, after int64) (chains []table.ID, each int) {
	each = 2
	if before+after == 0 {
		each = 1
	}
	s.keys = resize(s.keys, each*len(rows))
	for i := range rows {
		s.keys[each*i].Key, s.keys[each*i].Pane = rows[i].Key, s.panes.find(times[i]-before)
		if each == 2 {
			s.keys[2*i+1].Key, s.keys[2*i+1].Pane = rows[i].Key, s.panes.last+1
		}
	}
	return s.chains.FindKeys(s.keys), each
}

// A verdict is what a search does after it has visited a row.
type verdict int

const (
	goOn verdict = iota
	dropAndGoOn
	stop
)

// search visits the rows of a chain that have times from..to, and reports whether to go on.
func (s *rowStore[K, V]) search(head table.ID, from, to int64, visit func(address, *link[V]) verdict) bool {
	if head == table.Missing {
		return true
	}
	c := s.chains.Value(head)
	if c.From > to || c.To < from {
		return true
	}
	for newer, at := nowhere, c.Newest; at != nowhere; {
		row, next := s.logs.row(at), goOn
		if row.Greatest < from {
			break
		}
		if from <= row.Time && row.Time <= to {
			next = visit(at, row)
		}
		switch {
		case next == stop:
			return false
		case next == goOn:
			newer = at
		case newer == nowhere:
			s.chains.Touch(head)
			c.Newest = row.Older
		default:
			s.logs.edit(newer).Older = row.Older
		}
		at = row.Older
	}
	return true
}

// expire drops what no row from until on can need. A log outlasts the chains through it.
func (s *rowStore[K, V]) expire(until int64) {
	s.chains.Expire(until)
	s.logs.expire(until)
}
