package scheduler

import (
	"cmp"
	"slices"
	"time"
)

// blockFetch is the fixed cost of reading a block in another process.
const blockFetch = 5 * time.Millisecond

// A placement is a task and the executor charged for it, if there is one yet.
type placement struct {
	task      *task
	on        *executor
	preferred bool
}

// dispatch places all ready tasks together, so that stages which start at once share the slots. Each
// task first claims the executor it prefers, the others fill the gaps, and then the crowded move.
func (s *Scheduler) dispatch() {
	plan := s.takeReady()
	for i := range plan {
		p := &plan[i]
		s.assign(p, s.preferred(p.task))
		p.preferred = p.on != nil
	}
	for i := range plan {
		if p := &plan[i]; p.on == nil {
			s.assign(p, s.fallback(p.task))
		}
	}
	for i := range slices.Backward(plan) {
		if p := &plan[i]; p.preferred && p.task.movable() {
			s.assign(p, s.relief(p.task, p.on))
		}
	}
	for len(plan) > 0 {
		n := 1
		for n < len(plan) && plan[n].task.stage == plan[0].task.stage {
			n++
		}
		s.launchStage(plan[:n])
		plan = plan[n:]
	}
}

// takeReady removes from the waiting lists the tasks that may start now, stage by stage.
func (s *Scheduler) takeReady() []placement {
	b := s.batch
	var plan []placement
	for _, st := range b.stages {
		if len(st.waiting) == 0 || !st.ready() {
			continue
		}
		room := min(st.room(), len(st.waiting))
		plan = slices.Grow(plan, room)
		for ; room > 0 && len(st.waiting) > 0; st.waiting = st.waiting[1:] {
			if t := st.waiting[0]; t.notBefore.After(s.now) {
				b.deferred, b.retryAt = append(b.deferred, t), earlier(b.retryAt, t.notBefore)
			} else {
				plan = append(plan, placement{task: t})
				room--
			}
		}
	}
	return plan
}

// assign moves a placement's charge to e, unless e is nil.
func (s *Scheduler) assign(p *placement, e *executor) {
	if e == nil {
		return
	}
	if p.on != nil {
		s.cluster.charge(p.on, -1, p.task.stage.expected)
	}
	p.on = e
	s.cluster.charge(e, 1, p.task.stage.expected)
}

func (t *task) movable() bool { return t.Affinity == Anywhere || t.Affinity == HoldsBlock }

// suits reports whether nothing is known against running t on e.
func (t *task) suits(e *executor) bool { return e != t.avoid && t.stage.history.sees(e) }

// preferred returns the executor that t is drawn to, if it can run there.
func (s *Scheduler) preferred(t *task) *executor {
	var e *executor
	switch t.Affinity {
	case OnDriver:
		return s.cluster.driver
	case OwnsState:
		// A retiring owner keeps working while its state is copied ahead.
		e = s.cluster.byID[t.Prefer]
		if e != nil && !e.Reserved && !e.shunned && t.suits(e) {
			return e
		}
		e = t.last // has loaded the state, if this is a rerun
	case HoldsBlock:
		e = s.cluster.byID[t.Prefer]
	case Anywhere:
		if t.Key != "" {
			e = t.stage.history.home(t.Key)
		}
	}
	if e.usable() && t.suits(e) {
		return e
	}
	return nil
}

// fallback finds a place for a task that has no preferred one, or returns nil.
func (s *Scheduler) fallback(t *task) *executor {
	if t.Affinity == OnDriver {
		return nil
	}
	if e := s.nearest(t, t.suits); e != nil {
		return e
	}
	if e := s.cluster.lightest(t.stage.history.sees); e != nil || len(s.cluster.usable) == 0 {
		return e
	}
	return s.cluster.driver // no worker can see the input
}

// nearest returns the least loaded executor that suits, or one as good on the host of t's block.
func (s *Scheduler) nearest(t *task, suits func(*executor) bool) *executor {
	best := s.cluster.lightest(suits)
	if best == nil || t.Affinity != HoldsBlock {
		return best
	}
	if holder := s.cluster.byID[t.Prefer]; holder != nil && holder.Host != best.Host {
		near := lightestOf(s.cluster.onHost(holder.Host), suits)
		if near != nil && near.wait(near.load) <= best.wait(best.load) {
			return near
		}
	}
	return best
}

// relief returns a better place for the last task in line on its preferred executor, or nil.
func (s *Scheduler) relief(t *task, from *executor) *executor {
	if t.Affinity == HoldsBlock {
		cost := min(blockFetch+t.stage.expected/2, s.batch.interval/10)
		wait := from.wait(from.load - 1)
		if wait <= cost {
			return nil
		}
		if to := s.nearest(t, t.suits); wait-to.wait(to.load) > cost {
			return to
		}
		return nil
	}
	to := s.nearest(t, t.suits)
	newcomer := to.lastUsed == 0 && to.load == 0
	if newcomer || compareRatios(to.load, to.Slots, from.load-1, from.Slots) < 0 {
		return to
	}
	return nil
}

// launchStage sends placements of one stage, in one Launch for each executor.
func (s *Scheduler) launchStage(plan []placement) {
	st := plan[0].task.stage
	var used []*executor
	for _, p := range plan {
		t := p.task
		if p.on == nil {
			s.batch.deferred = append(s.batch.deferred, t)
			continue
		}
		if t.Affinity == Anywhere && t.Key != "" {
			st.history.homes[t.Key] = p.on
		}
		if p.on.launching == nil {
			used, p.on.launching = append(used, p.on), make([]Attempt, 0, p.on.load)
		}
		p.on.launching = append(p.on.launching, s.begin(t, p.on).Attempt)
	}
	slices.SortFunc(used, func(a, b *executor) int { return cmp.Compare(a.ID, b.ID) })
	for _, e := range used {
		s.launch(st, e)
	}
}

// launch sends an executor the attempts that it has been given.
func (s *Scheduler) launch(st *stage, e *executor) {
	if st.inputs == nil {
		st.inputs = winners(st.parents)
	}
	s.emit(Launch{Executor: e.ID, Stage: st.ID, Attempts: e.launching, Inputs: st.inputs})
	e.lastUsed, e.launching = e.launching[0].ID, nil
	s.cluster.rerank(e)
}

func (s *Scheduler) locality(t *task, e *executor) Locality {
	if t.Prefer == "" || t.Affinity == Anywhere || t.Affinity == OnDriver {
		return NoPreference
	}
	if t.Prefer == e.ID {
		return Local
	}
	if holder := s.cluster.byID[t.Prefer]; holder != nil && holder.Host == e.Host {
		return SameHost
	}
	return Remote
}
