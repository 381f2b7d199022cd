package driver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/scheduler"
)

type describedSource interface{ Info() dstream.SourceInfo }

// A planner says what a source has for a batch. Positions and ranges are encoded.
type planner interface {
	Resume(positions map[string][]byte) error
	Next(context.Context, dstream.Limits) (offer dstream.Offer[[]byte], moved map[string][]byte, err error)
	Confirm(ctx context.Context, moved map[string][]byte) error
}

// A source is the driver's view of one input.
type source struct {
	node     *plan.Node
	id       int // in the checkpoint
	subject  string
	planner  planner
	receiver *receiver // the planner, if the source pushes

	watermark *scheduler.Watermark // nil without event time
	closed    int64                // the watermark that the last batch closed

	rowCap, partitionCap scheduler.Cap
	confirmer            confirmer

	everRead                bool // an earlier run committed some of it
	planned, ended, backlog bool
	problem                 string // why it is not giving input
	rows, undecoded         int64  // in this run

	lags       map[string]int64 // by partition, when it was last asked
	lag        int64            // their sum
	lagInBytes bool
	trouble    api.Trouble

	// What listeners last heard of it.
	announcedHost, announcedProblem string
	announcedEnd                    bool
}

// blame makes sure that err names the source.
func (s *source) blame(err error) error {
	if strings.Contains(err.Error(), s.subject) && s.node.Name == "" {
		return err
	}
	return fmt.Errorf("source %s: %w", s.subject, err)
}

func (d *Driver) openSources() (err error) {
	d.checkpoint.View(func(m *checkpoint.Manifest) {
		for _, n := range d.graph.Nodes {
			if n.Source != nil && err == nil {
				err = d.openSource(n, m)
			}
		}
	})
	return err
}

func (d *Driver) openSource(n *plan.Node, m *checkpoint.Manifest) error {
	s := &source{node: n, id: d.checkpoint.Sources[n.ID], closed: plan.BeginningOfTime}
	stored := m.Sources[s.id]
	s.everRead, s.lagInBytes = len(stored.Positions) > 0, n.Source.(describedSource).Info().LagInBytes
	s.subject = stored.Label()
	if n.Receive != nil {
		s.receiver = &receiver{node: n.ID, log: checkpoint.ReceiverLog(s.id)}
		s.planner = s.receiver
	} else {
		s.planner = n.Source.(planner)
	}
	if n.EventTime != nil {
		saved := cmp.Or(stored.EventTime, &checkpoint.EventTime{Closed: plan.BeginningOfTime})
		s.watermark, s.closed = scheduler.NewWatermark(*n.EventTime, saved.Watermark), saved.Closed
		d.introduce(s)
	}
	// New batches are planned from where the open ones end.
	var positions checkpoint.Progress
	positions.Merge(&stored.Progress)
	for _, p := range m.Open {
		if input := p.Inputs[s.id]; input != nil {
			maps.Copy(positions.Positions, input.Moved)
		}
	}
	if err := s.planner.Resume(positions.Positions); err != nil {
		return fmt.Errorf("%s: %w; pass --fresh to start over, or give the source a new name and --drop the old", n, err)
	}
	if s.receiver != nil {
		if err := s.receiver.Confirm(d.ctx, stored.Positions); err != nil {
			return err
		}
	}
	d.sources = append(d.sources, s)
	return nil
}

// advance takes in what a batch read from the source, and returns the progress to commit.
func (s *source) advance(done *execution, draining bool) *checkpoint.Progress {
	input := done.plan.Inputs[s.id]
	progress := &checkpoint.Progress{Positions: input.Moved}
	if s.watermark != nil {
		s.weigh(done, draining)
		s.closed = input.Marks.Close
		progress.EventTime = &checkpoint.EventTime{Closed: s.closed, Watermark: s.watermark.State()}
	}
	return progress
}
