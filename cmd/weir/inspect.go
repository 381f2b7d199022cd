package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/store"
)

func inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect [--verify] [--dump STATE] CHECKPOINT|APP",
		Short: "Show what a checkpoint holds",
		Long: `Show a checkpoint's last batch, source positions, state and unpublished output. It changes
nothing, needs none of the job's code, and works while the job runs.`,
		Example: `  weir inspect weir-data/wordcount
  weir inspect --verify s3://weir/orders
  weir inspect --dump counts weir-data/wordcount | head`,
		Args: takes("CHECKPOINT or APP"),
	}
	asJSON := jsonFlag(cmd)
	verify := cmd.Flags().Bool("verify", false, "read every file that the job needs, and check its checksums")
	dump := cmd.Flags().String("dump", "", "print the entries of the operator `STATE` as JSON Lines")
	return onCheckpoint(cmd, func(ctx context.Context, s store.Store, _ []string) error {
		load := checkpoint.LoadExisting
		if *verify {
			load = checkpoint.LoadVerified
		}
		m, err := load(ctx, s)
		switch {
		case err != nil:
			return err
		case *dump != "":
			return dumpState(ctx, s, m, *dump)
		}
		summary := m.Summary()
		summary.Verified = *verify
		if *asJSON {
			return printJSON(summary)
		}
		return printSummary(summary)
	})
}

func dumpState(ctx context.Context, s store.Store, m *checkpoint.Manifest, name string) error {
	states := map[string]*checkpoint.State{}
	for _, state := range m.States {
		states[state.Label] = state
	}
	if states[name] == nil {
		return fmt.Errorf("it holds no state named %q; it has %q", name, slices.Sorted(maps.Keys(states)))
	}
	out := bufio.NewWriter(os.Stdout)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for entry, err := range checkpoint.Entries(ctx, s, states[name].History, nil) {
		if err != nil && m.Outdated(ctx, s) {
			err = fmt.Errorf("the running job has replaced some of %s while it was read; dump it again, or stop the job first", name)
		}
		if err == nil {
			err = encoder.Encode(entry)
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}

func printSummary(s checkpoint.Summary) error {
	fmt.Printf("job %s, checkpoint %s, format %d, build %s\n", s.Job, s.ID, s.Format, s.Build)
	fmt.Printf("batch %d of %s is committed; open batches: %d\n", s.Batch, s.Time.Format(time.RFC3339Nano), len(s.Open))
	if s.Final {
		fmt.Println("it was closed by --finish")
	}
	if s.Verified {
		fmt.Println("all checksums match")
	}
	return cmp.Or(
		printSection("SOURCE PARTITION POSITION", s.Positions, func(p checkpoint.PositionSummary) []any {
			return []any{printable(p.Source), printable(p.Partition), p.Position}
		}),
		printSection("STATE KIND KEYS GROUPS LAYERS SIZE TYPE", s.States, func(s checkpoint.StateSummary) []any {
			return []any{s.Name, s.Kind, s.Keys, s.Groups, s.Layers, humanize.IBytes(uint64(s.Bytes)), strings.Join(s.Types, "; ")}
		}),
		printSection("OUTPUT PARTS UNPUBLISHED", s.Outputs, func(o checkpoint.OutputSummary) []any {
			return []any{printable(o.Name), o.Parts, fmt.Sprint(o.UnpublishedRows, " rows")}
		}),
	)
}

// printable quotes a name that has control characters, as a file's may.
func printable(name string) string {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Sprintf("%q", name)
	}
	return name
}

func printSection[T any](header string, items []T, row func(T) []any) error {
	if len(items) == 0 {
		return nil
	}
	fmt.Println()
	return printTable(header, items, row)
}
