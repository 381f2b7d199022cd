package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

// Memory is the budget that all state in a process shares. When it is spent, the key group that has
// just been processed moves to a scratch database. Tasks visit their groups in a cycle, so that is the
// one that will be needed last.
type Memory struct {
	limit atomic.Int64
	used  atomic.Int64
	areas atomic.Uint64

	mu     sync.RWMutex // held for reading while db is in use
	open   sync.Once
	db     scratch
	err    error
	closed bool
}

// NewMemory returns a budget of limit bytes.
func NewMemory(limit int64) *Memory {
	m := new(Memory)
	m.SetLimit(limit)
	return m
}

// SetLimit changes the budget. Groups beyond it move to disk as tasks next visit them.
func (m *Memory) SetLimit(limit int64) { m.limit.Store(limit) }

// Used returns the bytes of state in memory.
func (m *Memory) Used() int64 { return m.used.Load() }

// Close deletes the database.
func (m *Memory) Close() (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	if m.db != nil {
		err, m.db = m.db.close(), nil
	}
	return err
}

func (m *Memory) with(use func(scratch) error) error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.closed {
		return errors.New("the executor has closed")
	}
	m.open.Do(func() { m.db, m.err = openScratch(m.limit.Load()) })
	err := m.err
	if err == nil {
		err = use(m.db)
	}
	if err != nil {
		return fmt.Errorf("keeping state on disk: %w; point TMPDIR at a disk with room, or raise the memory setting", err)
	}
	return nil
}

// An account is what one group takes of the memory and the database. It is settled when the group is
// collected, so that nobody who drops a group has to remember to.
type account struct {
	memory  *Memory
	charged atomic.Int64
	area    atomic.Uint64 // the prefix of its keys in the database, once it has any
}

// charge records the group's size, and reports whether the budget is then overdrawn.
func (m *Memory) charge(g *Group) (over bool) {
	if g.account == nil {
		g.account = &account{memory: m}
		runtime.AddCleanup(g, (*account).release, g.account)
	}
	size := g.Size().Bytes
	return m.used.Add(size-g.account.charged.Swap(size)) > m.limit.Load()
}

func (a *account) release() {
	a.memory.used.Add(-a.charged.Load())
	if area := a.area.Load(); area != 0 {
		_ = a.memory.with(func(db scratch) error { // what stays goes with the database
			return db.deleteRange(pageKey(area, 0, 0), pageKey(area+1, 0, 0))
		})
	}
}

func pageKey(area uint64, index, page int) []byte {
	be := binary.BigEndian
	return be.AppendUint32(be.AppendUint16(be.AppendUint64(make([]byte, 0, 14), area), uint16(index)), uint32(page))
}

func (a *account) key(index, page int) []byte {
	if a.area.Load() == 0 {
		a.area.Store(a.memory.areas.Add(1))
	}
	return pageKey(a.area.Load(), index, page)
}

// onDisk reports whether the group has ever been moved to the database. a may be nil.
func (a *account) onDisk() bool { return a != nil && a.area.Load() != 0 }

// get passes a page to read, which must not keep it.
func (a *account) get(index, page int, read func([]byte) error) error {
	return a.memory.with(func(db scratch) error { return db.get(a.key(index, page), read) })
}

// put writes a page, or deletes it if data is nil.
func (a *account) put(index, page int, data []byte) error {
	return a.memory.with(func(db scratch) error { return db.put(a.key(index, page), data) })
}
