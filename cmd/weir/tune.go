package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/rpc"
)

func tuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune APP [--set KEY=VALUE]...",
		Short: "Say what limits an app, or change its settings while it runs",
		Long: `Read an app's recent batches, and say what limits it and what interval it could sustain.

With --set, change the interval, the rate caps or another setting that can change live. The changes
are made all together or not at all, and last across restarts until the configured value changes.`,
		Example: `  weir tune --join 10.0.0.1:7400 wordcount
  weir tune --join 10.0.0.1:7400 wordcount --set interval=auto --set operators.lines.max_rate=5000`,
		Args: takes("APP"),
	}
	asJSON := jsonFlag(cmd)
	pairs := cmd.Flags().StringArray("set", nil, "change one setting, as `KEY=VALUE`")
	return onCluster(cmd, func(ctx context.Context, client *cluster.Client, args []string) error {
		changes := map[string]string{}
		for _, pair := range *pairs {
			key, value, ok := strings.Cut(pair, "=")
			changes[key] = value
			if !ok {
				return usageError(cmd, fmt.Errorf("--set cannot be %q: write KEY=VALUE", pair))
			}
		}
		driver, err := client.Driver(ctx, args[0])
		switch {
		case err != nil:
			return err
		case len(changes) == 0:
			return diagnose(ctx, driver, *asJSON)
		}
		return tune(ctx, driver, changes, *asJSON)
	})
}

func tune(ctx context.Context, driver rpc.Conn, changes map[string]string, asJSON bool) error {
	if _, err := api.Tune.Do(ctx, driver, changes); err != nil {
		return err
	}
	if asJSON {
		return printJSON(changes)
	}
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		fmt.Printf("%s is now %s\n", key, changes[key])
	}
	return nil
}

func diagnose(ctx context.Context, driver rpc.Conn, asJSON bool) error {
	d, err := api.Diagnose.Do(ctx, driver, struct{}{})
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(d)
	}
	fmt.Println(d.Verdict.Text)
	if d.Limit != nil {
		fmt.Printf("\nLimit (%s): %s.\n%s\n", d.Limit.Kind, d.Limit.Finding, d.Limit.Advice)
	}
	if d.Interval > 0 {
		fmt.Printf("\nAt this load it could sustain an interval of %s.\n", d.Interval)
	}
	if d.Config != "" {
		fmt.Printf("\n# Suggested config\n%s", d.Config)
	}
	return nil
}
