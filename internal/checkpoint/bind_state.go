package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/plan"
)

// Schemas encodes the schemas of a node's state.
func Schemas(n *plan.Node) (encoded [][]byte) {
	for _, schema := range n.State.Schemas() {
		encoded = append(encoded, codec.MarshalSchema(schema))
	}
	return encoded
}

func (b *binder) bindStates() error {
	m, job, oldNames := b.Manifest, b.job, map[string]bool{}
	for id, s := range m.States {
		oldNames[s.Label] = s.Named
		if len(s.History.Layers) == 0 {
			delete(m.States, id) // it holds nothing, so it binds nothing
		}
	}
	drop(b, m.States, func(s *State) string { return s.Label })
	x := newMatching(job.Graph, m.States, func(n *plan.Node) bool { return n.State != nil })
	stateful, unchanged := slices.Clone(x.nodes), m.Graph == job.Fingerprint()
	fits := func(n *plan.Node, s *State) bool { return s.conflict(n) == nil }
	intended := func(n *plan.Node, s *State) bool {
		return b.renames(s.Label, n.Label) || s.Named && s.Label == n.Name
	}
	x.pair(func(n *plan.Node, s *State) bool { return b.renames(s.Label, n.Label) && fits(n, s) })
	x.pair(func(n *plan.Node, s *State) bool { return intended(n, s) && fits(n, s) })
	x.pair(func(n *plan.Node, s *State) bool { return unchanged && s.Node == n.ID && fits(n, s) })
	// Unnamed state goes by its types, but never to another operator of the last run that had those too.
	x.pair(func(n *plan.Node, s *State) bool { return !s.Named && !s.Tied && !oldNames[n.Name] && fits(n, s) })
	for _, id := range x.left() {
		if s := x.stored[id]; !b.discards(s.Label) {
			return s.refusal(x, fits, intended)
		}
	}
	ids := x.settle(m, m.States)
	for _, n := range stateful {
		s := m.States[ids[n.ID]]
		s.Label, s.Named, s.Node = n.Label, n.Name != "", n.ID
		if s.Kind == "" {
			s.Kind, s.Partitioner, s.Schemas = n.State.Kind, n.Partitioner, Schemas(n)
			s.History.Base = make([]uint64, cmp.Or(n.Groups, job.KeyGroups))
		}
		s.Tied = slices.ContainsFunc(stateful, func(other *plan.Node) bool { return other != n && other.Name == "" && fits(other, s) })
	}
	b.binding.States = ids
	return nil
}

// refusal explains why stored state has no operator.
func (s *State) refusal(x *matching[State], fits, intended func(*plan.Node, *State) bool) error {
	var labels []string
	for _, n := range x.candidates(s, fits) {
		labels = append(labels, n.Label)
	}
	ways := waysOn("that state", s.Label, labels)
	suspects := x.candidates(s, intended)
	if len(suspects) == 0 && len(labels) == 0 {
		suspects = x.candidates(s, func(n *plan.Node, s *State) bool { return !s.Named && n.Label == s.Label })
	}
	switch {
	case len(suspects) > 0 && !fits(suspects[0], s):
		return fmt.Errorf("%s cannot take the state of %s: %w; undo that change, or %s", suspects[0], s.Label, s.conflict(suspects[0]), ways)
	case len(labels) > 0 && !s.Named:
		return fmt.Errorf("the job has changed, and types alone cannot tell which operator the state of %s belongs to; name each with Named, and %s", s.Label, ways)
	}
	return fmt.Errorf("it holds the state of %s (%d keys), which no operator of this job takes; %s", s.Label, s.Keys, ways)
}

// conflict says why a node cannot take the state, or is nil if it can.
func (s *State) conflict(n *plan.Node) error {
	schemas := n.State.Schemas()
	switch {
	case s.Kind != n.State.Kind || len(s.Schemas) != len(schemas):
		return fmt.Errorf("it was a %s and is now a %s", s.Kind, n.State.Kind)
	case s.Partitioner != n.Partitioner:
		return fmt.Errorf("its keys were partitioned by %s and now are by %s", s.Partitioner, n.Partitioner)
	case n.Groups != 0 && n.Groups != len(s.History.Base):
		return fmt.Errorf("it had %d key groups and now has %d", len(s.History.Base), n.Groups)
	}
	for i, now := range schemas {
		stored, err := codec.UnmarshalSchema(s.Schemas[i])
		if err == nil {
			err = codec.Compatible(stored, now)
		}
		if err != nil {
			return err
		}
		if !slices.Equal(leaves("", stored.Field(0).Type), leaves("", now.Field(0).Type)) {
			return errors.New("the fields of its key have been added to or reordered, so the stored keys would never be found")
		}
	}
	return nil
}

// leaves lists the paths of a type's plain fields, in order.
func leaves(path string, t arrow.DataType) (paths []string) {
	nested, ok := t.(arrow.NestedType)
	if !ok {
		return []string{path}
	}
	for _, field := range nested.Fields() {
		paths = append(paths, leaves(path+"."+field.Name, field.Type)...)
	}
	return paths
}
