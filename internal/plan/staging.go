package plan

import (
	"github.com/goccy/go-json"

	"github.com/weirstream/weir/internal/blob"
)

// partBytes is the size at which a part is cut.
const partBytes = 8 << 20

// Staging gathers a task's bytes for one output into parts.
type Staging struct {
	// Part is the open part. Append to it, then call Added.
	Part []byte
	task *Task
	node int
	rows int
	// The last part is made durable only once the next has been gathered, so that the disk works meanwhile.
	last     *blob.Writer
	lastRows int
}

// Stage starts the task's output to a node. Cut it at the end.
func (t *Task) Stage(node int) *Staging {
	s := &Staging{task: t, node: node}
	t.Defer(func() {
		if s.last != nil {
			s.last.Abort()
		}
	})
	return s
}

// Added counts rows that were appended to Part.
func (s *Staging) Added(rows int) error {
	s.rows += rows
	if len(s.Part) < partBytes {
		return nil
	}
	return s.write()
}

// Cut ends the open part, and makes all durable. s may be nil.
func (s *Staging) Cut() error {
	if s == nil {
		return nil
	}
	if err := s.write(); err != nil {
		return err
	}
	return s.finishLast()
}

func (s *Staging) write() error {
	if err := s.finishLast(); err != nil || len(s.Part) == 0 {
		return err
	}
	s.last, s.lastRows = s.task.NewBlob(), s.rows
	err := s.last.Bytes(s.Part)
	s.Part, s.rows = s.Part[:0], 0
	return err
}

func (s *Staging) finishLast() error {
	if s.last == nil {
		return nil
	}
	ref, err := s.last.Finish()
	if err == nil {
		s.task.Parts, s.last = append(s.task.Parts, Part{Node: s.node, Rows: s.lastRows, Blob: ref}), nil
	}
	return err
}

// A Letter is a dead letter as it is stored. It converts to and from dstream.DeadLetter.
type Letter struct {
	Origin   string `json:"origin"`
	Position string `json:"position"`
	Error    string `json:"error"`
	Raw      []byte `json:"raw"`
	Lost     bool   `json:"lost,omitempty"`
}

// Append appends the letter as a line of JSON.
func (l Letter) Append(dst []byte) []byte {
	line, _ := json.Marshal(l) // strings and bytes always encode
	return append(append(dst, line...), '\n')
}

// Reject stages a dead letter of a node.
func (t *Task) Reject(n *Node, letter Letter) error {
	if t.letters == nil {
		t.letters = t.Stage(DeadLetters)
	}
	letter.Origin = n.Label
	t.WorkOf(n).Rejected++
	if letter.Lost {
		t.Lost++
	}
	if len(t.Letters) < SampledLetters {
		t.Letters = append(t.Letters, Letter{letter.Origin, letter.Position, Excerpt(letter.Error), []byte(Excerpt(letter.Raw)), letter.Lost})
	}
	t.letters.Part = letter.Append(t.letters.Part)
	return t.letters.Added(1)
}
