package driver

import (
	"cmp"
	"errors"
	"maps"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/listener"
)

// listeners are the user's, by the event that they take.
type listeners struct {
	batches   listener.Audience[dstream.BatchEvent]
	outputs   listener.Audience[dstream.OutputEvent]
	receivers listener.Audience[dstream.ReceiverEvent]
}

func (d *Driver) openListeners() error {
	group, all := listener.NewGroup(d.log, d.rig != nil), d.graph.Listeners
	d.listeners = listeners{
		listener.Gather[dstream.BatchEvent](group, all),
		listener.Gather[dstream.OutputEvent](group, all),
		listener.Gather[dstream.ReceiverEvent](group, all),
	}
	d.onClose(func() error {
		for _, s := range d.sources {
			d.announceHost(s, "")
		}
		group.Close()
		return nil
	})
	return nil
}

func (d *Driver) announceBatch(b api.Batch) {
	if len(d.listeners.batches) == 0 {
		return
	}
	rows := map[string]int64{}
	for i, s := range d.sources {
		rows[s.node.Label] = d.reports.intakes[i].Rows
	}
	for _, tell := range d.listeners.batches {
		tell(dstream.BatchEvent{
			ID: b.ID, Time: b.Time, Rows: b.Rows, SourceRows: maps.Clone(rows), Late: b.Late, DeadLetters: b.DeadLetters,
			Committed: b.Committed, SchedulingDelay: b.Delay, ProcessingTime: b.Took, TotalDelay: b.Latency,
		})
	}
}

// announceSource notes how a source fared when it was asked for input, and tells listeners of a receiver's news.
func (d *Driver) announceSource(s *source) {
	problem, r := s.problem, s.receiver
	if r != nil {
		problem = cmp.Or(problem, r.lastError)
	}
	if r != nil && r.host != nil && !s.announcedEnd {
		d.announceHost(s, string(r.host.ID))
	}
	if problem != "" && problem != s.announcedProblem {
		err := errors.New(problem)
		noteTrouble(&s.trouble, err)
		if r != nil {
			d.listeners.receivers.Tell(dstream.ReceiverEvent{Source: s.node.Label, Executor: s.announcedHost, State: dstream.ReceiverFailed, Err: err})
		}
	}
	s.announcedProblem, s.trouble.Failing = problem, problem != ""
	s.announcedEnd = s.ended
	if s.ended {
		d.announceHost(s, "")
	}
}

// announceHost tells listeners if a receiver has moved; the empty host is none.
func (d *Driver) announceHost(s *source, host string) {
	old := s.announcedHost
	s.announcedHost = host
	if old != host && old != "" {
		d.listeners.receivers.Tell(dstream.ReceiverEvent{Source: s.node.Label, Executor: old, State: dstream.ReceiverStopped})
	}
	if old != host && host != "" {
		d.listeners.receivers.Tell(dstream.ReceiverEvent{Source: s.node.Label, Executor: host, State: dstream.ReceiverStarted})
	}
}
