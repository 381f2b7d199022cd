package sketch

import (
	"strconv"

	"github.com/axiomhq/hyperloglog"
	"github.com/zeebo/xxh3"
)

// Distinct estimates how many different values it has taken, with a standard error of 0.8%. It is a
// HyperLogLog, and is stored in at most about 16 KiB.
type Distinct struct {
	sketch *hyperloglog.Sketch // nil while empty
}

func (d *Distinct) open() *hyperloglog.Sketch {
	if d.sketch == nil {
		d.sketch = hyperloglog.New14()
	}
	return d.sketch
}

// Add adds a value. Stored sketches depend on its hash.
func (d *Distinct) Add(value string) { d.open().InsertHash(xxh3.HashString(value)) }

// AddInt adds a number, as its decimal text.
func (d *Distinct) AddInt(value int64) {
	var text [20]byte
	d.open().InsertHash(xxh3.Hash(strconv.AppendInt(text[:0], value, 10)))
}

// Merge adds all values of other, which it leaves as it is.
func (d *Distinct) Merge(other Distinct) {
	if other.sketch != nil {
		_ = d.open().Merge(other.sketch) // it refuses only another precision
	}
}

// Count returns the estimate.
func (d Distinct) Count() int64 {
	if d.sketch == nil {
		return 0
	}
	// The library compacts a sketch as it reads it, and others may be reading this one.
	return int64(d.sketch.Clone().Estimate())
}

// MarshalJSON gives the estimate. It cannot be read back.
func (d Distinct) MarshalJSON() ([]byte, error) { return strconv.AppendInt(nil, d.Count(), 10), nil }

// MarshalBinary implements [encoding.BinaryMarshaler].
func (d Distinct) MarshalBinary() ([]byte, error) {
	if d.sketch == nil {
		return nil, nil
	}
	return d.sketch.MarshalBinary()
}

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (d *Distinct) UnmarshalBinary(data []byte) error {
	*d = (Distinct{})
	if len(data) == 0 {
		return nil
	}
	d.sketch = new(hyperloglog.Sketch)
	return d.sketch.UnmarshalBinary(data)
}
