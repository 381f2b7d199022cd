package driver

import (
	"fmt"

	"github.com/weirstream/weir/internal/plan"
)

// tallySource refuses a batch in which a replayable source shows that it cannot decode anything, so
// that the input is still unread once the format has been put right. A receiver's records are in its
// log as dead letters already, and would stop every later run too, so for those it only says so.
func (d *Driver) tallySource(s *source, done *execution) error {
	work := done.work[s.node.ID]
	undecoded := work.Rejected
	for _, won := range done.winners[s.node.ID] {
		undecoded -= won.Result.Lost
	}
	s.rows, s.undecoded, d.totals.rows = s.rows+work.Rows, s.undecoded+undecoded, d.totals.rows+work.Rows
	s.rowCap.Spend(work.Rows + work.Rejected)
	if undecoded == 0 || !s.decodesNothing() {
		return nil
	}
	err := fmt.Errorf("%s; the first is %s", s.undecodable(), done.firstLetter(s.node))
	switch {
	case s.receiver != nil && s.undecoded == undecoded:
		d.log.Error(err.Error())
	case s.receiver == nil && !s.everRead && (s.ended || s.undecoded >= hopeless):
		return err
	}
	return nil
}

func (s *source) decodesNothing() bool { return s.rows == 0 && s.undecoded > 0 }

func (s *source) undecodable() string {
	return fmt.Sprintf("none of the %s in %s can be decoded, so check the format", count(s.undecoded, "record"), s.subject)
}

// firstLetter describes the batch's first dead letter or, given a source, its first undecoded record.
func (x *execution) firstLetter(source *plan.Node) string {
	for _, stage := range x.stages {
		for _, won := range x.winners[stage.ID] {
			for _, letter := range won.Result.Letters {
				if source == nil || letter.Origin == source.Label && !letter.Lost {
					return letter.Position + ": " + letter.Error
				}
			}
		}
	}
	return "unknown"
}
