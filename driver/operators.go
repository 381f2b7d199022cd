package driver

import (
	"slices"

	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/plan"
)

// An operator is what the user wrote as one call, which may be several nodes of the graph.
type operator struct {
	// head is the node that settings refer to, and last the one whose rows leave the operator.
	head, last *plan.Node
	inputs     []int
}

// operatorsOf lists a graph's operators, inputs first, and gives the index of each node's own. A node
// joins its only consumer if one call made both, unless settings could refer to either.
func operatorsOf(g *plan.Graph) (operators []*operator, indexOf []int) {
	matters := func(n *plan.Node) bool { return n.IsRoot() || n.Name != "" }
	of := make([]*operator, len(g.Nodes))
	for _, n := range slices.Backward(g.Nodes) {
		if len(n.Consumers) == 1 {
			if next := of[n.Consumers[0].Node]; next.last.Origin == n.Origin && (!matters(n) || !matters(next.head)) {
				of[n.ID] = next
				if matters(n) {
					next.head = n
				}
				continue
			}
		}
		of[n.ID] = &operator{head: n, last: n, inputs: []int{}}
		operators = append(operators, of[n.ID])
	}
	slices.Reverse(operators)
	indexOf = describeEach(of, func(o *operator) int { return slices.Index(operators, o) })
	for _, n := range g.Nodes {
		for _, in := range n.Inputs {
			if o, from := of[n.ID], indexOf[in.From.ID]; of[in.From.ID] != o && !slices.Contains(o.inputs, from) {
				o.inputs = append(o.inputs, from)
			}
		}
	}
	return operators, indexOf
}

func (d *Driver) describeOperator(o *operator) api.Operator {
	n := o.head
	described := api.Operator{Name: n.Label, Named: n.Name != "", Op: n.Op, Site: n.Site, Inputs: o.inputs, InPlace: n.InPlace}
	if s := d.shuffles[n.ID]; s != nil {
		described.Partitions = len(s.layout.Partitions)
		if n.State != nil {
			described.State = new(api.State(s.size))
		}
	}
	return described
}
