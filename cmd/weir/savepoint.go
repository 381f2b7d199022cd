package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/store"
)

func savepointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "savepoint [--delete] CHECKPOINT|APP [NAME]",
		Short: "Make, list or delete points that a job can go back to",
		Long: `Keep the last commit of a checkpoint under a name, whether or not its job is running. The job's
--restore NAME goes back to it. It copies no state, and is kept until it is deleted.

With no name, list the savepoints and the automatic restore points.`,
		Example: `  weir savepoint weir-data/wordcount before-v2
  weir savepoint --join 10.0.0.1:7400 orders before-v2
  weir savepoint weir-data/wordcount
  weir savepoint --delete weir-data/wordcount before-v2`,
	}
	asJSON := jsonFlag(cmd)
	remove := cmd.Flags().Bool("delete", false, "delete the restore points with that name")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 || *remove {
			return takes("CHECKPOINT or APP", "NAME")(cmd, args)
		}
		return takes("CHECKPOINT or APP")(cmd, args)
	}
	return onCheckpoint(cmd, func(ctx context.Context, s store.Store, args []string) error {
		switch {
		case len(args) == 0:
			return listPoints(ctx, s, *asJSON)
		case *remove:
			return deletePoints(ctx, s, args[0])
		}
		point := listedPoint{Point: checkpoint.Point{Name: args[0], Time: time.Now()}}
		m, err := checkpoint.Save(ctx, s, point.Name, point.Time)
		if err != nil {
			return err
		}
		point.Batch, point.Build = m.Batch, m.Build
		if *asJSON {
			return printJSON(point)
		}
		_, err = fmt.Printf("saved batch %d of %s; --restore %s goes back to it\n", m.Batch, m.Job, point.Name)
		return err
	})
}

type listedPoint struct {
	checkpoint.Point
	Batch   uint64 `json:"batch"`
	Build   string `json:"build"`
	Damaged bool   `json:"damaged,omitempty"`
}

func listPoints(ctx context.Context, s store.Store, asJSON bool) error {
	points, err := checkpoint.Points(ctx, s)
	if err == nil && len(points) == 0 {
		_, err = checkpoint.LoadExisting(ctx, s)
	}
	if err != nil {
		return err
	}
	listed := make([]listedPoint, len(points))
	for i, p := range points {
		m, err := p.Load(ctx, s)
		listed[i] = (listedPoint{Point: p, Damaged: checkpoint.IsDamage(err)})
		if err == nil {
			listed[i].Batch, listed[i].Build = m.Batch, m.Build
		} else if !listed[i].Damaged {
			return err
		}
	}
	if asJSON {
		return printJSON(listed)
	}
	return printTable("NAME TIME BATCH BUILD", listed, func(p listedPoint) []any {
		if p.Damaged {
			return []any{p.Name, p.Time.Format(time.RFC3339), "damaged", "-"}
		}
		return []any{p.Name, p.Time.Format(time.RFC3339), p.Batch, p.Build}
	})
}

func deletePoints(ctx context.Context, s store.Store, name string) error {
	points, err := checkpoint.Points(ctx, s)
	points = slices.DeleteFunc(points, func(p checkpoint.Point) bool { return p.Name != name })
	if err == nil && len(points) == 0 {
		return fmt.Errorf("it has no restore point named %q; weir savepoint with no name lists them", name)
	}
	for _, p := range points {
		if err == nil {
			err = p.Delete(ctx, s)
		}
	}
	return err
}
