package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/cluster"
)

func queryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query [--limit N] APP STATE [KEY]",
		Short: "Read the state of a running app",
		Long: `Print one key of an operator's state, or list its entries, as the last committed batch left
them: a line of JSON for each. STATE is the operator's name. A KEY that is not a string is
written as JSON. If the key has no value, the exit status is 1.`,
		Example: `  weir query --join 10.0.0.1:7400 wordcount counts river
  weir query --join 10.0.0.1:7400 wordcount counts --limit 1000`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) < 3 {
				return takes("APP", "STATE")(cmd, args)
			}
			return takes("APP", "STATE", "KEY")(cmd, args)
		},
	}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object, with the number of the batch")
	limit := cmd.Flags().Int("limit", 100, "most entries to list")
	return onCluster(cmd, func(ctx context.Context, client *cluster.Client, args []string) error {
		query := api.StateQuery{State: args[1], Limit: *limit}
		if len(args) == 3 {
			query.Key = &args[2]
		}
		driver, err := client.Driver(ctx, args[0])
		if err != nil {
			return err
		}
		found, err := api.Query.Do(ctx, driver, query)
		if err != nil {
			return err
		}
		err = printState(found, *asJSON)
		if query.Key != nil && len(found.Rows) == 0 {
			return errors.Join(err, fmt.Errorf("%s has no key %q as of batch %d", query.State, *query.Key, found.Batch))
		}
		return err
	})
}

func printState(found api.StateRows, asJSON bool) error {
	if asJSON {
		return printJSON(found)
	}
	for _, row := range found.Rows {
		if _, err := fmt.Printf("%s\n", row); err != nil {
			return err
		}
	}
	if found.More {
		fmt.Fprintln(os.Stderr, "weir: there are more entries; raise --limit to see them")
	}
	return nil
}
