package state

import (
	"cmp"
	"slices"

	"github.com/weirstream/weir/internal/blob"
)

// A Layer is the changes that one task made to an operator's state, or several such run together.
type Layer struct {
	Batch  uint64 // the last batch in it
	Groups GroupSet
	// Rewritten has the groups whose rewriting it completes, each with the batch in which that began.
	Rewritten map[int]uint64 `cbor:",omitempty"`
	Rows      int64          // its size, in entries of average size
	Blob      blob.Ref
}

// A History is the committed state of one operator: layers, oldest first. It is kept short by
// having each batch [Rewrite] some entries, in step with what the batch changes, until the old layers
// hold nothing current. So no batch pays for a full snapshot.
type History struct {
	Layers []*Layer // which never change
	// Base has, for each key group, the batch in which its last complete rewriting began.
	Base []uint64
	// Total sums the layers up, so that no batch has to go through them all.
	Total Total
}

// A Total is what some layers hold.
type Total struct {
	Groups      GroupSet
	Rows, Bytes int64
}

// plus leaves t as it is.
func (t Total) plus(layers []*Layer) Total {
	t.Groups.Bits = slices.Clone(t.Groups.Bits)
	for _, layer := range layers {
		t.Rows, t.Bytes = t.Rows+layer.Rows, t.Bytes+layer.Blob.Size
		t.Groups.Merge(layer.Groups)
	}
	return t
}

func (h *History) setLayers(layers []*Layer) { h.Layers, h.Total = layers, Total{}.plus(layers) }

// Current reports whether what a batch wrote for a group still counts.
func (h *History) Current(group int, batch uint64) bool { return batch >= h.Base[group] }

// needs reports whether a layer has current rows of any group in wanted, or of any at all for nil.
func (h *History) needs(layer *Layer, wanted *GroupSet) bool {
	for group := range layer.Groups.All() {
		if (wanted == nil || wanted.Has(group)) && h.Current(group, layer.Batch) {
			return true
		}
	}
	return false
}

// A history of longHistory layers is searched for obsolete ones by about one commit in eight.
const longHistory = 4096

// Add records the layers of a committed batch, and drops those that they make obsolete. It leaves
// earlier copies of h as they were.
func (h *History) Add(layers []*Layer) {
	var base []uint64
	had := len(h.Layers)
	for _, layer := range layers {
		if base == nil && layer.Rewritten != nil {
			base = slices.Clone(h.Base)
		}
		for group, began := range layer.Rewritten {
			base[group] = began
		}
		if layer.Rows > 0 {
			h.Layers = append(h.Layers, layer)
		}
	}
	h.Total = h.Total.plus(h.Layers[had:])
	if base == nil {
		return
	}
	h.Base = base
	if len(h.Layers) < longHistory || oneInEight(layers[0].Batch) {
		h.setLayers(slices.DeleteFunc(slices.Clone(h.Layers), func(l *Layer) bool { return !h.needs(l, nil) }))
	}
}

// oneInEight scatters its choices, since commits may come at any regular spacing. A replay of the log
// must make the same ones.
func oneInEight(batch uint64) bool { return batch*0x9e3779b97f4a7c15>>61 == 0 }

// Packs gives, for some inline layers, the layer with a file that holds them all.
type Packs map[*Layer]*Layer

// Pack writes each long run of inline layers to a file, so that the log need not carry them any longer.
func (h History) Pack(create func() *blob.Writer) (Packs, error) {
	packs := Packs{}
	for rest := h.Layers; len(rest) > 0; {
		run, size := 0, int64(0)
		for ; run < len(rest) && rest[run].Blob.File == ""; run++ {
			size += rest[run].Blob.Size
		}
		if size > blob.MaxInline {
			packed, err := concat(create(), rest[:run])
			if err != nil {
				return nil, err
			}
			for _, layer := range rest[:run] {
				packs[layer] = packed
			}
		}
		rest = rest[max(run, 1):]
	}
	return packs, nil
}

// Use puts packs, which may be of an earlier copy of h, in the place of their layers.
func (h *History) Use(packs Packs) {
	if len(packs) == 0 {
		return
	}
	layers := make([]*Layer, len(h.Layers))
	for i, layer := range h.Layers {
		layers[i] = cmp.Or(packs[layer], layer)
	}
	h.setLayers(slices.Compact(layers))
}

func concat(w *blob.Writer, layers []*Layer) (all *Layer, err error) {
	defer w.Abort()
	all = new(Layer)
	for _, layer := range layers {
		all.Batch, all.Rows = layer.Batch, all.Rows+layer.Rows+layerCost
		all.Groups.Merge(layer.Groups)
		if err := w.Concat(layer.Blob); err != nil {
			return nil, err
		}
	}
	all.Blob, err = w.Finish()
	return all, err
}
