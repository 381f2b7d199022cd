// Package state holds what operators remember between batches.
//
// State is kept, saved and moved by key group. A task opens a [Session] on the groups of its
// partition, edits their maps, and ends with a [Layer] of what changed. A group is rebuilt by
// replaying the layers of its operator's [History], which is the only way that state ever moves.
package state

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/table"
)

// A Layout declares the maps that each group of an operator has.
type Layout struct {
	// Kind names what the state means. Stored state is given only to an operator of the same kind,
	// so it includes the parameters that must not change, and the maps of a kind never do.
	Kind string
	// Memory is the budget of the process that holds the state, or nil for none.
	Memory *Memory
	defs   []definition
}

type definition interface {
	schema() *arrow.Schema
	open(*Session) access
}

// Schemas returns the row schema of each map: a Key and a Value.
func (l *Layout) Schemas() []*arrow.Schema {
	schemas := make([]*arrow.Schema, len(l.defs))
	for i, def := range l.defs {
		schemas[i] = def.schema()
	}
	return schemas
}

// A Def is one map of a Layout.
type Def[K comparable, V any] struct {
	index    int
	keys     *codec.Key[K]
	values   *codec.Codec[V]
	rows     *codec.Codec[table.Pair[K, V]]
	removals *codec.Codec[table.Pair[K, struct{}]]
	updates  *codec.Codec[table.Pair[struct{}, V]]
	rowBytes mean // of an encoded entry
}

// Declare adds a map to a layout. It fails if K or V cannot be stored.
func Declare[K comparable, V any](l *Layout) (def *Def[K, V], err error) {
	def = &Def[K, V]{index: len(l.defs)}
	if def.keys, err = codec.KeyFor[K](); err != nil {
		return nil, err
	}
	if def.values, err = codec.For[V](); err != nil {
		return nil, err
	}
	if def.rows, err = codec.For[table.Pair[K, V]](); err != nil {
		return nil, err
	}
	if def.updates, err = codec.For[table.Pair[struct{}, V]](); err != nil {
		return nil, err
	}
	if def.removals, err = codec.For[table.Pair[K, struct{}]](); err != nil {
		return nil, err
	}
	l.defs = append(l.defs, def)
	return def, nil
}

func (d *Def[K, V]) schema() *arrow.Schema { return d.rows.Schema() }

// Index returns the map's place in its layout.
func (d *Def[K, V]) Index() int { return d.index }

// In returns this map of a group, for use in a session.
func (d *Def[K, V]) In(s *Session, g *Group) *Map[K, V] {
	return s.maps[d.index].(*typedAccess[K, V]).of(g)
}

// A Group is the state of one key group of one operator. One task at a time owns it.
type Group struct {
	ID int
	// Stamp names the attempt that last ran on the group. The group is good for the next batch only
	// if that attempt won.
	Stamp uint64
	// restored is the last batch of the history that the group was restored from.
	restored uint64
	maps     []sized
	account  *account
	// mustRewrite says that the group has changes which are in no delta and no longer marked.
	mustRewrite bool
	// rewriting is the batch in which an unfinished rewriting began, or 0.
	rewriting uint64
}

type sized interface{ size() Size }

// NewGroup returns an empty group.
func (l *Layout) NewGroup(id int) *Group { return &Group{ID: id, maps: make([]sized, len(l.defs))} }

// Size measures state in memory.
type Size struct{ Keys, Timers, Bytes int64 }

// Add adds other to s.
func (s *Size) Add(other Size) {
	*s = Size{s.Keys + other.Keys, s.Timers + other.Timers, s.Bytes + other.Bytes}
}

// Size measures the group.
func (g *Group) Size() (total Size) {
	for _, m := range g.maps {
		if m != nil {
			total.Add(m.size())
		}
	}
	return total
}
