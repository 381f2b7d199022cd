package state

import (
	"slices"

	"github.com/weirstream/weir/internal/table"
)

// pages is the part of a Map that is on disk. Entries are dealt to pages by the hash of their keys. A
// page is read into the table when any of its keys is asked for, and goes back at the end of the
// group's batch, so the cost follows the keys touched and only one group is in memory at a time.
type pages struct {
	account    *account
	all        []page
	read       []int32 // those that are in the table
	keys       int     // in the others
	timers     int     // likewise
	due        int64   // the earliest of those timers, unless dueIsStale
	dueIsStale bool
}

type page struct {
	keys, timers int32
	due          int64
	read         bool
	place        int32 // in pages.read
}

// A page has about this many bytes, and at most this many keys.
const pageBytes, pageKeys = 4 << 10, 256

// need reads the pages of keys.
func (m *Map[K, V]) need(keys *table.Keys) *table.Keys {
	if m.pages != nil {
		a := m.access
		m.makeRoom()
		a.pageOf = slices.Grow(a.pageOf[:0], keys.Len())[:keys.Len()]
		keys.Pages(a.pageOf, len(m.pages.all))
		for _, number := range a.pageOf {
			m.readPage(number)
		}
	}
	return keys
}

// needAll reads every page.
func (m *Map[K, V]) needAll() {
	m.makeRoom()
	for number := 0; m.pages != nil && number < len(m.pages.all); number++ {
		m.readPage(int32(number))
	}
}

// needDue reads the pages that have a timer at or before until.
func (m *Map[K, V]) needDue(until int64) {
	if until = min(until, Never-1); m.pages.earliest() > until {
		return
	}
	m.makeRoom()
	for number, page := range m.pages.all {
		if page.due <= until {
			m.readPage(int32(number))
		}
	}
}

// earliest returns the time of the first timer on disk. p may be nil.
func (p *pages) earliest() int64 {
	if p == nil {
		return Never
	}
	if p.dueIsStale {
		p.due, p.dueIsStale = Never, false
		for _, page := range p.all {
			if !page.read {
				p.due = min(p.due, page.due)
			}
		}
	}
	return p.due
}

// readPage has no way to return an error to an operator, so it ends the task by a panic, and makes
// Seal fail in case the user's code recovers.
func (m *Map[K, V]) readPage(number int32) {
	p := m.pages
	page := &p.all[number]
	if page.read {
		return
	}
	page.read, page.place, p.read = true, int32(len(p.read)), append(p.read, number)
	if page.keys == 0 {
		return
	}
	p.keys, p.timers = p.keys-int(page.keys), p.timers-int(page.timers)
	p.dueIsStale = p.dueIsStale || page.timers > 0
	if err := m.access.load(m, number); err != nil {
		m.access.session.failure = err
		panic(err)
	}
}

func (a *typedAccess[K, V]) load(m *Map[K, V], number int32) (err error) {
	var head Frame
	if a.page, head, err = a.def.getPage(a.page[:0], m.pages, int(number)); err == nil {
		m.adopt(table.PackPairs(a.pager, a.page), a.page, head.Times, head.Numbers)
	}
	return err
}

// getPage appends the entries of a page, which is stored as the head of a frame and then raw rows.
func (d *Def[K, V]) getPage(dst []table.Pair[K, V], p *pages, number int) (_ []table.Pair[K, V], head Frame, err error) {
	err = p.account.get(d.index, number, func(data []byte) (err error) {
		if head, data, err = parseHead(data, nil); err == nil {
			dst, err = d.rows.ReadRaw(dst, data)
		}
		return err
	})
	return dst, head, err
}

// makeRoom keeps the promise to operators that reading moves no value, by having room for all that are on disk.
// That room is passed from one group to the next, or a batch would cost in proportion to the state.
func (m *Map[K, V]) makeRoom() {
	if m.pages == nil || m.access.session.unpinned {
		return
	}
	if m.table.Values() == nil {
		m.table, m.access.spare = m.access.spare, m.table
	}
	m.table.ReserveValues(m.pages.keys)
}

// evict moves the group's map to disk, which forgets what is unsaved.
func (a *typedAccess[K, V]) evict(g *Group) error {
	if g.maps[a.def.index] == nil {
		return nil
	}
	m := a.of(g)
	defer func() { m.access = nil }()
	g.mustRewrite = g.mustRewrite || len(m.unsaved) > 0 || m.removed != nil
	wasOnDisk := m.pages != nil
	perPage := int(min(max(pageBytes/(a.def.rowBytes.Load()+1), 1), pageKeys))
	if want := m.Len()/perPage + 1; m.pages == nil || want > 2*len(m.pages.all) || 4*want < len(m.pages.all) {
		if err := a.dropPages(m); err != nil {
			return err
		}
		m.pages, m.edited = &pages{account: g.account, all: make([]page, want), due: Never}, true
		m.needAll()
	}
	p := m.pages
	byPage := slices.Grow(a.byPage[:0], len(p.read))[:len(p.read)]
	for ids := range m.table.Vectors() {
		a.pageOf = m.table.AppendPages(a.pageOf[:0], ids, len(p.all))
		for i, number := range a.pageOf {
			entries := &byPage[p.all[number].place]
			*entries = append(*entries, ids[i])
		}
	}
	for place, number := range p.read {
		if err := a.writePage(m, number, byPage[place]); err != nil {
			return err
		}
		byPage[place] = byPage[place][:0]
	}
	a.byPage = byPage
	if wasOnDisk && m.table.Values() != nil {
		a.spare = m.table
		a.spare.Clear()
	}
	*m = (Map[K, V]{def: m.def, pages: p, numbering: m.numbering})
	if m.numbering != nil {
		*m.numbering = numbering{}
	}
	p.read = p.read[:0]
	return nil
}

func (a *typedAccess[K, V]) writePage(m *Map[K, V], number int32, ids []table.ID) (err error) {
	p, next, b := m.pages, page{keys: int32(len(ids)), due: Never}, Frame{}
	if m.numbering != nil {
		b.Numbers = look(m.numbering.numbers, ids)
	}
	if m.timers.count > 0 {
		b.Times = m.timers.appendTimes(nil, ids)
	}
	for _, at := range b.Times {
		if at != Never {
			next.timers, next.due = next.timers+1, min(next.due, at)
		}
	}
	had := p.all[number].keys
	p.all[number] = next
	p.keys, p.timers, p.due = p.keys+len(ids), p.timers+int(next.timers), min(p.due, next.due)
	switch {
	case !m.edited || len(ids) == 0 && had == 0:
		return nil
	case len(ids) == 0:
		return p.account.put(a.def.index, int(number), nil)
	}
	a.page = m.AppendRows(a.page[:0], ids)
	if a.encoded, err = a.def.rows.AppendRaw(b.appendHead(a.encoded[:0]), a.page); err != nil {
		return err
	}
	return p.account.put(a.def.index, int(number), a.encoded)
}

// dropPages reads all of a map into memory and deletes it from disk.
func (a *typedAccess[K, V]) dropPages(m *Map[K, V]) error {
	if m.pages == nil {
		return nil
	}
	m.needAll()
	for number, page := range m.pages.all {
		if page.keys == 0 {
			continue
		}
		if err := m.pages.account.put(a.def.index, number, nil); err != nil {
			return err
		}
	}
	m.pages = nil
	return nil
}
