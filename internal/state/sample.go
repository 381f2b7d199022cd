package state

import (
	"sync"
	"sync/atomic"

	"github.com/weirstream/weir/internal/block"
	"github.com/weirstream/weir/internal/table"
)

// A mean is the average size of the last few hundred samples, or of fewer if they come from few entries.
type mean struct {
	rounded atomic.Int64

	mu     sync.Mutex
	bytes  float64
	weight int64
}

func (m *mean) Load() int64 { return m.rounded.Load() }

func (m *mean) add(samples, bytes, entries int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	earlier := min(m.weight, 256, 4*entries)
	m.weight = earlier + samples
	m.bytes = (m.bytes*float64(earlier) + float64(bytes)) / float64(m.weight)
	m.rounded.Store(max(int64(m.bytes), 1))
}

// sampleRows is how many entries are measured at once.
const sampleRows = 16

// sample picks an entry of a map that has changed. Any entry is as likely, since those that change
// most are often the largest.
func (a *typedAccess[K, V]) sample(g *Group, m *Map[K, V]) error {
	if len(m.changed) == 0 || m.table.Len() == 0 {
		return nil
	}
	picks, first := 1, a.def.rowBytes.Load() == 0
	if first {
		picks = min(sampleRows, m.table.Len())
	}
	a.sampledOf = m.Len()
	for i := range picks {
		if id := m.table.Pick(a.session.layer.Batch<<32 + uint64(g.ID*sampleRows+i)); id != table.Missing {
			a.samples = m.AppendRow(a.samples, id)
		}
	}
	if !first && len(a.samples) < sampleRows {
		return nil
	}
	return a.measure()
}

func (a *typedAccess[K, V]) measure() error {
	if len(a.samples) == 0 {
		return nil
	}
	record, err := a.def.rows.Encode(a.samples)
	a.samples = a.samples[:0]
	if err == nil {
		a.def.rowBytes.add(record.NumRows(), block.Block{Record: record}.Bytes(), int64(a.sampledOf))
	}
	return err
}
