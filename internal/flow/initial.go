package flow

import "github.com/weirstream/weir/internal/plan"

// An Initial is the state that an operator by key starts with.
type Initial[K comparable, S any] struct {
	rows   []Pair[K, S]
	router Router[Pair[K, S]]
	given  Store[bool, bool] // has an entry once the group has had its rows
}

// NewInitial adds a map to the operator's state, to record that rows have been given out.
func NewInitial[K comparable, S, U any](k Keyed[U], kind string, rows []Pair[K, S]) Initial[K, S] {
	router := routeByKey[K, S](k.Node)
	k.Node.Keying.(*keyed[K]).hasInitial = len(rows) > 0
	return Initial[K, S]{rows, router, State[bool, bool](k, kind)}
}

// Open returns, for one task, what gives a group its rows once in the life of the checkpoint.
func (in Initial[K, S]) Open(t *plan.Task) func(*Group) []Pair[K, S] {
	var byGroup map[int][]Pair[K, S]
	return func(g *Group) []Pair[K, S] {
		if len(in.rows) == 0 || in.given.In(g).Len() > 0 {
			return nil
		}
		in.given.In(g).Edit(true)
		if byGroup == nil {
			groups := make([]int32, len(in.rows))
			in.router(t, t.Batch.Layouts[t.Root.ID].Groups)(groups, in.rows)
			byGroup = map[int][]Pair[K, S]{}
			for i, group := range groups {
				byGroup[int(group)] = append(byGroup[int(group)], in.rows[i])
			}
		}
		return byGroup[g.ID]
	}
}
