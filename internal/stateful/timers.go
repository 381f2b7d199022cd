package stateful

import (
	"slices"
	"strings"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/table"
)

func (p *processor[K, V, S, U]) changeTimer(change timerChange) {
	key := timerKey[K]{p.call.key, change.name}
	switch {
	case change.domain != EventTime || change.at == state.Never:
	case p.rowsOver:
		change.at = state.Never // or a timer that sets itself again would never let the job end
	case p.Ordered:
		change.at = max(change.at, p.call.time)
	}
	for domain, alarms := range p.alarms {
		if Domain(domain) == change.domain && change.at != state.Never {
			id, _ := alarms.EditEntry(key)
			*alarms.Value(id) = p.call.time
			alarms.Schedule(id, change.at)
		} else if alarms.Len() > 0 {
			alarms.Delete(key)
		}
	}
}

// advance fires the timers of a domain up to until, and expires state if the TTL is in that domain.
// A timer comes before an expiry at the same time.
func (p *processor[K, V, S, U]) advance(domain Domain, until int64) (err error) {
	expires := p.TTL != Forever && p.Ordered == (domain == EventTime)
	for err == nil {
		timer, expiry := p.alarms[domain].NextDue(), int64(state.Never)
		if expires {
			expiry = p.state.NextDue()
		}
		switch next := min(timer, expiry); {
		case next > until || next == state.Never:
			return nil
		case next == timer:
			err = p.ring(domain, next)
		default:
			err = p.expire(next)
		}
	}
	return err
}

// ring fires the timers that are set for one instant, by name, so that a restore changes no order.
func (p *processor[K, V, S, U]) ring(domain Domain, at int64) error {
	alarms := p.alarms[domain]
	p.ringing = p.ringing[:0]
	for key := range alarms.Due(at) {
		p.ringing = append(p.ringing, key)
	}
	slices.SortFunc(p.ringing, func(a, b timerKey[K]) int { return strings.Compare(a.Name, b.Name) })
	for i := range p.ringing {
		id := alarms.Find(p.ringing[i])
		if id == table.Missing || alarms.TimerOf(id) != state.Never {
			continue // one of the others cancelled or moved it
		}
		eventTime := at
		if domain == BatchTime {
			eventTime = max(*alarms.Value(id), p.clock.Late)
		}
		alarms.DeleteEntry(id)
		if err := p.timer(&p.ringing[i], domain, at, eventTime); err != nil {
			return err
		}
	}
	return p.call.out.Err()
}

func (p *processor[K, V, S, U]) timer(key *timerKey[K], domain Domain, at, eventTime int64) error {
	if p.OnTimer == nil { // an earlier build set it
		return nil
	}
	return p.withEntry(key.Key, func(id table.ID, exists bool) (bool, error) {
		c, emitted := p.begin(id, exists, key.Key, eventTime)
		c.after[domain] = at
		ok, err := p.timerGuard.Try(key, func() error { return c.outcome(p.OnTimer(c, key.Name, instant(at))) })
		return p.end(id, exists, emitted, ok), err
	})
}

func (p *processor[K, V, S, U]) expire(at int64) error {
	if p.OnExpiry == nil {
		p.state.Expire(at)
		return nil
	}
	var key timerKey[K]
	for id := range p.state.DueEntries(at) {
		p.state.KeyOf(id, &key.Key)
		c, emitted := p.begin(id, true, key.Key, plan.BeginningOfTime)
		c.cell.expiring = true
		ok, err := p.timerGuard.Try(&key, func() error { return p.OnExpiry(c) })
		if err != nil {
			return err
		}
		p.end(id, true, emitted, ok)
		p.state.DeleteEntry(id)
	}
	return p.call.out.Err()
}
