package driver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/config"
	"github.com/weirstream/weir/internal/rpc"
)

// liveKeys are the settings, or the groups of them, that can change while a job runs.
var liveKeys = []string{"interval", "auto", "batch", "commit.every", "operators", "autoscale"}

func isLive(key string) bool {
	return slices.ContainsFunc(liveKeys, func(live string) bool { return key == live || strings.HasPrefix(key, live+".") })
}

// editConfig is like [api.Tune], but changes the configured values and overrides nothing.
var editConfig = rpc.NewCall[map[string]string, struct{}]("weir.Driver/EditConfig")

func (d *Driver) serveTuning() {
	serve := func(call rpc.Call[map[string]string, struct{}], change func(map[string]string) error) {
		call.Handle(d.mux, func(ctx context.Context, changes map[string]string) (struct{}, error) {
			return request(ctx, d, func() (struct{}, error) { return struct{}{}, change(changes) })
		})
	}
	serve(api.Tune, d.tune)
	serve(editConfig, d.reconfigure)
}

// tune overrides settings. Setting one back to its configured value ends its override.
func (d *Driver) tune(changes map[string]string) error {
	if err := d.changeSettings(changes); err != nil {
		return err
	}
	for key := range changes {
		if at, value := (dial{settingDial, key}), config.Text(d.settings, key); value == d.configured(at) {
			delete(d.scaling.overrides, at)
		} else {
			d.override(at, value)
		}
	}
	return d.failIf(d.saveOverrides())
}

func (d *Driver) reconfigure(changes map[string]string) error {
	untuned, err := d.scaling.untuned.With(changes)
	if err == nil {
		err = d.changeSettings(changes)
	}
	if err != nil {
		return err
	}
	d.scaling.untuned = untuned
	return d.failIf(d.dropOverrides(d.isStale))
}

// failIf ends the job if err is not nil, and returns it.
func (d *Driver) failIf(err error) error {
	if err != nil {
		d.fail(err)
	}
	return err
}

// resumeTuning applies what earlier runs were tuned to or, if that no longer fits the job, forgets it.
func (d *Driver) resumeTuning() error {
	changes := map[string]string{}
	for at, o := range d.scaling.overrides {
		if at.Kind == settingDial && !d.isStale(at, o) {
			changes[at.Name] = o.Value
		}
	}
	if len(changes) == 0 {
		return nil
	}
	if err := d.changeSettings(changes); err != nil {
		d.notify("dropping %s, set by weir tune: %v", assignments(changes), err)
		return d.dropOverrides(func(at dial, _ override) bool { return at.Kind == settingDial })
	}
	d.notify("keeping %s, set by weir tune", assignments(changes))
	return nil
}

func assignments(changes map[string]string) string {
	return strings.Join(describeEach(slices.Sorted(maps.Keys(changes)), func(key string) string { return key + "=" + changes[key] }), ", ")
}

// changeSettings makes all of the changes or, if any is wrong, none. It runs between batches.
func (d *Driver) changeSettings(changes map[string]string) error {
	next, err := d.settings.With(changes)
	if err != nil {
		return err
	}
	if len(changes) == 0 {
		return errors.New("nothing would change; give a setting and its value")
	}
	for _, key := range slices.Sorted(maps.Keys(config.Changes(d.settings, next))) {
		if !isLive(key) {
			return fmt.Errorf("%s cannot change while the job runs, so restart it with the new value; those that can are %s, and weir rebalance sets workers, slots and partitions",
				key, strings.Join(liveKeys, ", "))
		}
	}
	if next.Interval != d.settings.Interval && d.graph.Lockstep {
		return fmt.Errorf("the interval is fixed at %s, because the job combines a window that slides by that much with a stream that has every batch", d.settings.Interval)
	}
	if err := d.checkOperators(next); err != nil {
		return err
	}
	d.pace.retune(d.settings, next)
	// Other goroutines read the other settings, so those must not be written.
	s := &d.settings
	s.Interval, s.Auto, s.Batch, s.Commit.Every, s.Operators, s.Autoscale = next.Interval, next.Auto, next.Batch, next.Commit.Every, next.Operators, next.Autoscale
	d.log.Info("settings changed", "changes", changes)
	return nil
}

// followConfig passes edits of the config file to the job, until that ends. loaded is what it started from.
func followConfig[C any](d *Driver, args []string, loaded Settings) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-d.done
		cancel()
	}()
	report := func(err error) {
		if err != nil && ctx.Err() == nil {
			d.notify("the edit of the config file is ignored: %v", err)
		}
	}
	report(config.Watch[C](ctx, d.name, args, func(edited Settings, err error) {
		if err == nil {
			err = d.applyEdit(ctx, config.Changes(loaded, edited))
		}
		report(err)
		if err == nil {
			loaded = edited
		}
	}))
}

// applyEdit takes only what an edit changed, so that it does not undo an unrelated weir tune.
func (d *Driver) applyEdit(ctx context.Context, changes map[string]string) error {
	var later []string
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		if !isLive(key) {
			later = append(later, key)
			delete(changes, key)
		}
	}
	if len(changes) > 0 {
		conn, err := d.conn()
		if err == nil {
			_, err = editConfig.Do(ctx, conn, changes)
		}
		if err != nil {
			return err
		}
		d.notify("the config file now sets %s", assignments(changes))
	}
	if later != nil {
		d.notify("the edit of %s takes effect when the job is started again", strings.Join(later, ", "))
	} else if len(changes) == 0 {
		d.notify("the edit of the config file changes no setting of the running job; flags and the environment beat the file")
	}
	return nil
}
