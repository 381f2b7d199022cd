package driver

import (
	"time"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/config"
	"github.com/weirstream/weir/internal/plan"
)

// A program is the user's job with its config type put away.
type program struct {
	name   string
	build  func(*plan.Job) error
	config func() ([]byte, error) // for workers
	// withConfig returns the program with what another process's config returned.
	withConfig func([]byte) (program, error)
}

func newProgram[C any](name string, cfg C, build func(*dstream.Job, C) error) program {
	return program{
		name:       name,
		build:      func(job *plan.Job) error { return build((*dstream.Job)(job), cfg) },
		config:     func() ([]byte, error) { return config.Encode(cfg) },
		withConfig: func(encoded []byte) (program, error) { return decodeProgram(name, encoded, build) },
	}
}

func (p program) graph(settings Settings, swap plan.Swap) (*plan.Graph, error) {
	return plan.Build(time.Duration(settings.Interval), swap, p.build)
}

func policyOf(settings Settings) plan.Policy {
	if settings.OnError == "set-aside" {
		return plan.DeadLetter
	}
	return plan.Fail
}
