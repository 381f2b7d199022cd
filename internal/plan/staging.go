package plan

import "github.com/goccy/go-json"

// partBytes is the size at which a part is cut.
const partBytes = 8 << 20

// Staging gathers a task's bytes for one output into parts.
type Staging struct {
	// Part is the open part. Append to it, then call Added.
	Part []byte
	task *Task
	node int
	rows int
}

// Stage starts the task's output to a node. Cut it at the end.
func (t *Task) Stage(node int) *Staging { return &Staging{task: t, node: node} }

// Added counts rows that were appended to Part.
func (s *Staging) Added(rows int) error {
	s.rows += rows
	if len(s.Part) < partBytes {
		return nil
	}
	return s.Cut()
}

// Cut ends the open part, unless it is empty or s is nil.
func (s *Staging) Cut() error {
	if s == nil || len(s.Part) == 0 {
		return nil
	}
	w := s.task.NewBlob()
	defer w.Abort()
	if err := w.Bytes(s.Part); err != nil {
		return err
	}
	ref, err := w.Finish()
	s.task.Parts = append(s.task.Parts, Part{Node: s.node, Rows: s.rows, Blob: ref})
	s.Part, s.rows = s.Part[:0], 0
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
