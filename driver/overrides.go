package driver

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/config"
	"github.com/weirstream/weir/internal/wire"
)

// A dial is one value that weir rebalance or weir tune can set.
type dial struct {
	Kind string
	Name string // the operator for partitions, and the key for a setting
}

const workersDial, slotsDial, partitionsDial, settingDial = "workers", "slots", "partitions", "setting"

// An override is the value that a dial was set to. It is kept in the checkpoint, and holds until the
// code or the config give another value than they did then.
type override struct {
	Dial              dial
	Value, Configured string
}

// overridesNote is where the manifest keeps the overrides.
const overridesNote = "overrides"

// configured returns the value that a dial has without its override.
func (d *Driver) configured(at dial) string {
	if at.Kind == settingDial {
		return config.Text(d.scaling.untuned, at.Name)
	}
	return strconv.Itoa(d.configuredCount(at))
}

func (d *Driver) override(at dial, value string) {
	d.scaling.overrides[at] = override{at, value, d.configured(at)}
}

func (d *Driver) isStale(at dial, o override) bool { return o.Configured != d.configured(at) }

func (d *Driver) loadOverrides() error {
	var note []byte
	d.checkpoint.View(func(m *checkpoint.Manifest) { note = m.Notes[overridesNote] })
	d.scaling.untuned, d.scaling.overrides = d.settings, map[dial]override{}
	if note == nil {
		return nil
	}
	overrides, err := wire.Decode[[]override](note)
	if err != nil {
		return fmt.Errorf("checkpoint %s: reading what weir tune and weir rebalance had set: %w", d.checkpoint.location, err)
	}
	for _, o := range overrides {
		d.scaling.overrides[o.Dial] = o
	}
	if err := d.resumeTuning(); err != nil { // first, since a rebalance is measured against the tuned settings
		return err
	}
	return d.dropOverrides(d.isStale)
}

func (d *Driver) dropOverrides(unwanted func(dial, override) bool) error {
	had := len(d.scaling.overrides)
	maps.DeleteFunc(d.scaling.overrides, unwanted)
	if len(d.scaling.overrides) == had {
		return nil
	}
	return d.saveOverrides()
}

func (d *Driver) saveOverrides() error {
	note, err := wire.Marshal(slices.Collect(maps.Values(d.scaling.overrides)))
	if err == nil {
		err = d.checkpoint.Append(checkpoint.Record{Notes: map[string][]byte{overridesNote: note}})
	}
	if err != nil {
		return err
	}
	return d.sync()
}
