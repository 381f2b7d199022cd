// Package sketch has summaries that stay small however many values they take, and that merge: the
// merge of two sketches is the sketch of all their values.
//
// The zero value of each is empty and ready for use. They can be fields of a struct that is shuffled
// or kept as state. Like a map, a sketch shares its contents with its copies, so change only one that
// is your own, such as the first argument of a reduce function.
package sketch

import (
	"encoding/json"
	"math"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"
)

// bins is how values are rounded. Stored sketches depend on it.
var bins, _ = mapping.NewDefaultMapping(0.01) // it fails only for an accuracy outside 0 to 1

// Quantiles estimates percentiles to within 1% of their value. It is a DDSketch.
type Quantiles struct {
	sketch *ddsketch.DDSketchWithExactSummaryStatistics // nil while empty
}

func (q *Quantiles) open() *ddsketch.DDSketchWithExactSummaryStatistics {
	if q.sketch == nil {
		q.sketch = ddsketch.NewDDSketchWithExactSummaryStatistics(bins, store.DefaultProvider)
	}
	return q.sketch
}

// Add adds a value. NaN is left out, and an infinity counts as a very large number.
func (q *Quantiles) Add(value float64) {
	if limit := bins.MaxIndexableValue(); !math.IsNaN(value) {
		_ = q.open().Add(max(-limit, min(value, limit))) // it refuses only NaN and values past the limit
	}
}

// Merge adds all values of other, which it leaves as it is.
func (q *Quantiles) Merge(other Quantiles) {
	if other.sketch != nil {
		_ = q.open().MergeWith(other.sketch) // it refuses only other bins
	}
}

// Count returns the exact number of values.
func (q Quantiles) Count() int64 {
	if q.sketch == nil {
		return 0
	}
	return int64(q.sketch.GetCount())
}

// At returns the value at a quantile: 0.5 is the median, and 0.99 the 99th percentile. It is NaN if
// there are no values, or the quantile is not from 0 to 1.
func (q Quantiles) At(quantile float64) float64 {
	if q.sketch == nil || math.IsNaN(quantile) {
		return math.NaN()
	}
	// The library reorders a sketch as it reads it, and others may be reading this one.
	value, _ := q.sketch.Copy().GetValueAtQuantile(quantile) // NaN comes with any error
	return value
}

// MarshalJSON gives the count and, if there are values, p50, p90 and p99. It cannot be read back.
func (q Quantiles) MarshalJSON() ([]byte, error) {
	summary := map[string]float64{"count": float64(q.Count())}
	if q.Count() > 0 {
		summary["p50"], summary["p90"], summary["p99"] = q.At(0.5), q.At(0.9), q.At(0.99)
	}
	return json.Marshal(summary)
}

// MarshalBinary implements [encoding.BinaryMarshaler].
func (q Quantiles) MarshalBinary() (data []byte, _ error) {
	if q.sketch != nil {
		q.sketch.Copy().Encode(&data, false)
	}
	return data, nil
}

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (q *Quantiles) UnmarshalBinary(data []byte) error {
	*q = (Quantiles{})
	if len(data) == 0 {
		return nil
	}
	return q.open().DecodeAndMergeWith(data)
}
