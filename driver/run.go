package driver

import (
	"context"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/config"
	"github.com/weirstream/weir/internal/rig"
)

// Settings is the tuning config. It has a field for each key in docs/configuration.md: checkpoint is
// Checkpoint, and batch.max_bytes is Batch.MaxBytes. Start from [Defaults]. Its method With sets keys
// from text, as --set does, and Validate checks the values.
type Settings = config.Settings

// OperatorSettings is an entry of the map Settings.Operators, by the operator's name. Its fields are
// Partitions, MaxRunning, MaxRate and MaxPartitionRate.
type OperatorSettings = config.Operator

// A Size is a number of bytes, as for the setting memory.
type Size = config.Size

// An Interval is a batch interval: Interval(time.Second), or Auto.
type Interval = config.Interval

// Auto is the interval that tunes itself.
const Auto Interval = 0

// Defaults returns the default settings of an embedded job, which opens no port.
func Defaults() Settings {
	settings := config.Defaults()
	settings.UI = "off"
	return settings
}

// Run runs a job inside a larger program, until its input ends, it fails, or ctx is cancelled, which
// stops it gracefully and is no error. It logs to slog's default logger.
func Run[C any](ctx context.Context, name string, settings Settings, config C, build func(job *dstream.Job, config C) error) error {
	d, err := Start(ctx, name, settings, config, build)
	if err != nil {
		return err
	}
	return d.Wait()
}

// Start is [Run], but returns once the job has opened its checkpoint and outputs.
func Start[C any](ctx context.Context, name string, settings Settings, config C, build func(job *dstream.Job, config C) error) (*Driver, error) {
	return startWithConsole(ctx, newProgram(name, config, build), settings, surroundings{rig: rig.From(ctx)})
}

// Wait returns once the job has ended, with the reason if it failed.
func (d *Driver) Wait() error {
	<-d.done
	return d.err
}
