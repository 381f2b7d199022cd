// Package checkpoint is what a job remembers between runs, and the protocol that changes it.
//
// A [Manifest] says where every source stands, which layers make up each operator's state, and which
// output is committed but not yet published. It changes only by [Record]s, which the driver appends to
// a fenced journal; replaying them from the last snapshot gives the manifest back. It holds data,
// never code or settings.
package checkpoint

import (
	"crypto/rand"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/scheduler"
)

// A Manifest is the committed state of a job. Sources, states and outputs have ids that last for as
// long as they do, whatever happens to the job's graph. Times are Unix nanoseconds.
type Manifest struct {
	ID    string
	Job   string
	Build string // of the last run
	Graph string // a fingerprint of the last run's graph
	// Renamed and Dropped are what the last run was told, so that flags which stay in a command line act once.
	Renamed, Dropped []string `cbor:",omitempty"`

	Batch uint64 // the last committed one
	Time  int64
	Final bool // every window has been closed
	// Open has the batches that may have had effects but are not committed. They must run again as planned.
	Open []*Plan

	Sources  map[int]*Source
	States   map[int]*State
	Outputs  map[int]*Output
	Counters map[string]int64
	NextID   int
	// Notes holds what the driver keeps beside the job's progress, such as the effect of weir rebalance.
	Notes map[string][]byte `cbor:",omitempty"`
}

func newID() string { return strings.ToLower(rand.Text()[:12]) }

// New returns the manifest of a job that has never run.
func New(job string) *Manifest {
	return &Manifest{
		ID: newID(), Job: job, NextID: 1, Counters: map[string]int64{},
		Sources: map[int]*Source{}, States: map[int]*State{},
		Outputs: map[int]*Output{DeadLetters: {Name: "dead letters"}},
	}
}

// DeadLetters is the id of the output that takes rejected records.
const DeadLetters = 0

// A Source is how far an input has been processed.
type Source struct {
	Name    string // given by the user, or empty
	Subject string // what it reads
	Pushed  bool   // it is a receiver, whose one position is in its log
	Progress
}

// Progress is a source's positions and event time or, in a commit, the change in them.
type Progress struct {
	Positions map[string][]byte `cbor:",omitempty"` // by partition; in a commit, nil deletes
	EventTime *EventTime        `cbor:",omitempty"`
}

// EventTime is where a source stands in event time.
type EventTime struct {
	Closed    int64 // the watermark that the last batch closed
	Watermark scheduler.WatermarkState
}

// A State is what an operator remembers.
type State struct {
	Label       string
	Named       bool // Label was given by the user
	Node        int  // in the manifest's Graph
	Tied        bool // another unnamed operator in that graph has the same types
	Kind        string
	Partitioner string
	Schemas     [][]byte // of its maps, as last written
	Keys        int64
	History     state.History
}

// An Output is a sink's outbox.
type Output struct {
	Name    string
	Last    uint64 // the Seq of the last part that was ever committed
	Pending []Part // committed, and not known to be published
	// Claimed, if it is a pending part's Seq, ends a delivery that must be made exactly as it was begun.
	Claimed uint64
}

// A Part is committed output.
type Part struct {
	Seq   uint64
	Batch uint64
	Time  int64
	Rows  int
	Blob  blob.Ref
}

// A Plan fixes the input of a batch.
type Plan struct {
	Batch                 uint64
	Time, Previous, Clock int64
	Final                 bool
	Inputs                map[int]*Input      // by source
	Tables                map[string]blob.Ref // by name
	// Layouts, by node of Graph, is set if the batch has effects, so that a rerun gives each token the same rows.
	Graph   string              `cbor:",omitempty"`
	Layouts map[int]plan.Layout `cbor:",omitempty"`
}

// An Input is what a batch takes from one source.
type Input struct {
	Tasks [][]plan.Split
	Moved map[string][]byte
	Lag   map[string]int64
	Marks plan.Marks
}

// A Record is one change to the manifest. One field is set.
type Record struct {
	Snapshot  *Manifest         `cbor:",omitempty"`
	Plan      *Plan             `cbor:",omitempty"`
	Commit    *Commit           `cbor:",omitempty"`
	Claim     *Claim            `cbor:",omitempty"`
	Published *Published        `cbor:",omitempty"`
	Notes     map[string][]byte `cbor:",omitempty"`
}

// A Commit is the results of the winning attempts of all batches up to Batch.
type Commit struct {
	Batch    uint64
	Time     int64
	Final    bool              `cbor:",omitempty"`
	Sources  map[int]*Progress `cbor:",omitempty"`
	States   map[int]*Change   `cbor:",omitempty"`
	Parts    map[int][]Part    `cbor:",omitempty"` // by output; their Seq is set when it is applied
	Counters map[string]int64  `cbor:",omitempty"`
}

// A Change is what a commit does to a State.
type Change struct {
	Layers  []*state.Layer
	Keys    int64
	Schemas [][]byte `cbor:",omitempty"` // in the first commit of a run
}

// A Claim fixes the parts of a delivery before it is begun.
type Claim struct {
	Output int
	Last   uint64
}

// Published says that an output's parts up to Last are visible, but for the rows in Rejected.
type Published struct {
	Output   int
	Last     uint64
	Rejected []Part `cbor:",omitempty"`
}

func (m *Manifest) apply(r Record) {
	switch {
	case r.Snapshot != nil:
		*m = *r.Snapshot
	case r.Plan != nil:
		m.Open = append(m.Open, r.Plan)
	case r.Commit != nil:
		m.commit(r.Commit)
	case r.Notes != nil:
		if m.Notes == nil {
			m.Notes = map[string][]byte{}
		}
		maps.Copy(m.Notes, r.Notes)
	case r.Claim != nil:
		m.Outputs[r.Claim.Output].Claimed = r.Claim.Last
	case r.Published != nil:
		out := m.Outputs[r.Published.Output]
		out.Pending = slices.Clone(out.Pending[len(out.Pending)-int(out.Last-r.Published.Last):])
		m.Outputs[DeadLetters].add(r.Published.Rejected)
	}
}

func (m *Manifest) commit(c *Commit) {
	m.Batch, m.Time, m.Final = c.Batch, c.Time, c.Final
	m.Open = slices.DeleteFunc(m.Open, func(p *Plan) bool { return p.Batch <= c.Batch })
	for id, progress := range c.Sources {
		m.Sources[id].Merge(progress)
		for partition, position := range progress.Positions {
			if position == nil {
				delete(m.Sources[id].Positions, partition)
			}
		}
	}
	for id, change := range c.States {
		s := m.States[id]
		s.History.Add(change.Layers)
		s.Keys = change.Keys
		if change.Schemas != nil {
			s.Schemas = change.Schemas
		}
	}
	for id, parts := range c.Parts {
		m.Outputs[id].add(parts)
	}
	for name, n := range c.Counters {
		m.Counters[name] += n
	}
}

// Merge applies later progress.
func (p *Progress) Merge(later *Progress) {
	if p.Positions == nil {
		p.Positions = make(map[string][]byte, len(later.Positions))
	}
	maps.Copy(p.Positions, later.Positions)
	if later.EventTime != nil {
		p.EventTime = later.EventTime
	}
}

func (o *Output) add(parts []Part) {
	for _, part := range parts {
		o.Last++
		part.Seq = o.Last
		o.Pending = append(o.Pending, part)
	}
}

// Blobs yields every blob that the manifest refers to.
func (m *Manifest) Blobs() iter.Seq[blob.Ref] {
	var refs []blob.Ref
	for _, s := range m.States {
		for _, layer := range s.History.Layers {
			refs = append(refs, layer.Blob)
		}
	}
	for _, out := range m.Outputs {
		for _, part := range out.Pending {
			refs = append(refs, part.Blob)
		}
	}
	for _, p := range m.Open {
		refs = slices.AppendSeq(refs, maps.Values(p.Tables))
	}
	return slices.Values(refs)
}

// Clone returns a copy whose maps can be added to.
func (p *Plan) Clone() Plan {
	c := *p
	c.Inputs, c.Tables = maps.Clone(p.Inputs), maps.Clone(p.Tables)
	return c
}
