package stateful

import (
	"math"
	"time"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/table"
)

// An address names a stored row within its key group: the second at which its log starts, shifted,
// plus its place in that log.
type address = int64

const (
	nowhere  address = math.MinInt64
	logBits          = 29
	pageBits         = 5 // few rows, as a log's last page is written again whenever it grows
)

// rowLogs hold rows in the order of their arrival, in a log for each period of time. A log is
// dropped whole once none of its rows is needed, so a row costs no table entry and no timer.
type rowLogs[T any] struct {
	lengthStore flow.Store[address, int64] // with the timers
	pageStore   flow.Store[int64, []T]

	lengths *state.Map[address, int64]
	pages   *state.Map[int64, []T]
	// The log that was last added to, and its last page.
	base      address
	log, page table.ID
}

func newRowLogs[T, U any](k flow.Keyed[U], kind string) rowLogs[T] {
	return rowLogs[T]{lengthStore: flow.State[address, int64](k, kind), pageStore: flow.State[int64, []T](k, kind)}
}

func (l *rowLogs[T]) enter(g *flow.Group) {
	l.lengths, l.pages, l.base = l.lengthStore.In(g), l.pageStore.In(g), nowhere
}

// add appends a row to the log of a period, which it keeps at least until expiry.
func (l *rowLogs[T]) add(period int64, row T, expiry int64) address {
	if base := plan.Floor(period, time.Second) / int64(time.Second) << logBits; base != l.base {
		l.base, l.page = base, table.Missing
		l.log, _ = l.lengths.EditEntry(base)
	}
	length := l.lengths.Value(l.log)
	if *length == 0 || expiry > l.lengths.TimerOf(l.log) {
		l.lengths.Schedule(l.log, expiry)
	}
	at := l.base + *length
	*length++
	if l.page == table.Missing || at%(1<<pageBits) == 0 {
		l.page, _ = l.pages.EditEntry(at >> pageBits)
	}
	page := l.pages.Value(l.page)
	if *page == nil {
		*page = make([]T, 0, 1<<pageBits)
	}
	*page = append(*page, row)
	return at
}

// row points to a row, for reading only.
func (l *rowLogs[T]) row(at address) *T {
	return &(*l.pages.Get(at >> pageBits))[at&(1<<pageBits-1)]
}

// edit points to a row, for changing.
func (l *rowLogs[T]) edit(at address) *T {
	l.pages.Edit(at >> pageBits)
	return l.row(at)
}

func (l *rowLogs[T]) expire(until int64) {
	for id := range l.lengths.DueEntries(until) {
		l.lengths.KeyOf(id, &l.base)
		for at := l.base; at < l.base+*l.lengths.Value(id); at += 1 << pageBits {
			l.pages.DeleteEntry(l.pages.Find(at >> pageBits))
		}
		l.lengths.DeleteEntry(id)
	}
	l.base = nowhere
}
