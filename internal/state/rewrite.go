package state

import (
	"cmp"
	"math"
	"slices"
)

const (
	// layerCost is what reading one more layer costs a restore, in rows.
	layerCost = 64
	// slackRows and slackBytes are the history that is never worth shortening.
	slackRows, slackBytes = 16 << 10, 16 << 20
	// leastQuota keeps rewriting going while little changes.
	leastQuota = 2048
)

// A Rewrite asks a batch to write entries that have not changed, so that older layers become obsolete.
type Rewrite struct {
	Groups []int // sorted
	// Quota, if set, is how many entries of a group the batch need write. Later batches carry on.
	Quota int
}

// Rewrite returns what the next commit should rewrite, given the number of live keys. Rewriting starts
// when a restore would read the state twice over, and keeps pace with the changes, which holds the
// history to about three times the state.
func (h *History) Rewrite(keys int64) Rewrite {
	rows, bytes := h.Total.Rows, h.Total.Bytes
	if rows+layerCost*int64(len(h.Layers)) <= 2*keys+slackRows && (rows <= 2*keys || bytes <= slackBytes) {
		return Rewrite{}
	}
	r := Rewrite{Groups: slices.Collect(h.Total.Groups.All())}
	if keys > slackRows {
		slices.SortFunc(r.Groups, func(a, b int) int { return cmp.Or(cmp.Compare(h.Base[a], h.Base[b]), a-b) })
		quota := max(h.lastBatchCost()/2, leastQuota)
		whole := int64(len(r.Groups)) * quota / keys
		r.Groups = r.Groups[:min(int64(len(r.Groups)), 1+whole)]
		if whole == 0 {
			r.Quota = int(quota)
		}
		slices.Sort(r.Groups)
	}
	return r
}

func (h *History) lastBatchCost() (rows int64) {
	for _, layer := range slices.Backward(h.Layers) {
		if layer.Batch != h.Layers[len(h.Layers)-1].Batch {
			break
		}
		rows += layer.Rows + layerCost
	}
	return rows
}

// rewriteSome begins or carries on the rewriting of a group. One that has been to disk is done at once.
func (s *Session) rewriteSome(g *Group) {
	s.rewrote = true
	quota := s.rewrite.Quota
	whole := quota == 0 || g.mustRewrite || g.account.onDisk()
	if whole {
		quota = math.MaxInt
	}
	if whole || g.rewriting == 0 {
		g.rewriting, g.mustRewrite = s.layer.Batch, false
		for _, m := range s.maps {
			m.outdate(g, whole)
		}
	}
	for _, m := range s.maps {
		if quota = m.refresh(g, quota); quota == 0 {
			return
		}
	}
	if s.layer.Rewritten == nil {
		s.layer.Rewritten = map[int]uint64{}
	}
	s.layer.Rewritten[g.ID], g.rewriting = g.rewriting, 0
}

func (a *typedAccess[K, V]) outdate(g *Group, whole bool) {
	if g.maps[a.def.index] == nil {
		return
	}
	m := a.of(g)
	m.numbered = m.numbered[:0]
	if whole { // no earlier layer will count
		m.removed = nil
	}
	m.needAll()
	for ids := range m.table.Vectors() {
		m.outdated.setAll(ids, len(m.table.Values())-1)
	}
}

func (a *typedAccess[K, V]) refresh(g *Group, quota int) (left int) {
	if g.maps[a.def.index] == nil {
		return quota
	}
	m := a.of(g)
	return m.unsaved.takeSome(&m.outdated, quota)
}
