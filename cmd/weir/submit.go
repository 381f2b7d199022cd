package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/gossip"
)

// A submission is one run of weir submit.
type submission struct {
	name, advertise string
	detach          bool
	replaced        string
	checkOnly       bool
	target          string
	args            []string // the job's
	settings        jobSettings

	client   *cluster.Client
	nodes    []cluster.Node
	dir      string // temporary
	binaries []cluster.Binary
	old      cluster.Submission // of the detached app that is replaced
}

func submitCommand() *cobra.Command {
	var s submission
	cmd := &cobra.Command{
		Use:   "submit [--detach | --replace APP] PACKAGE|BINARY [-- JOB FLAGS]",
		Short: "Run a job on the cluster",
		Long: `Run a job with a worker on every node. A package is built for the nodes' platforms.

The job's driver runs here, with this command's input, output, signals and exit status.
With --detach an executor runs it instead and restarts it if it dies, and another takes over
if that node dies. It then needs a --checkpoint that those nodes can reach.

--replace checks the new build against a detached app's live checkpoint, hands over between two
batches, and goes back to the old build if the first batch fails. With no job flags it keeps the old.`,
		Example: `  weir submit --join 10.0.0.1:7400 ./examples/wordcount -- --input logs --output counts --drain
  weir submit --join 10.0.0.1:7400 --detach --name orders ./bin/job -- --checkpoint s3://weir/orders
  weir submit --join 10.0.0.1:7400 --replace orders ./bin/job`,
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			}
			return takes("PACKAGE or BINARY")(cmd, args)
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return usageError(cmd, fmt.Errorf("%w; the job's own flags go after --", err))
	})
	flags := cmd.Flags()
	flags.BoolVarP(&s.detach, "detach", "d", false, "run the driver in the cluster, and return")
	flags.StringVar(&s.name, "name", "", "the app's `NAME`, unique in the cluster (default that of the package or binary)")
	flags.StringVar(&s.replaced, "replace", "", "upgrade the running `APP` to this build")
	flags.BoolVar(&s.checkOnly, "check", false, "only check that this build could replace the app")
	cmd.MarkFlagsMutuallyExclusive("name", "replace")
	flags.StringVar(&s.advertise, "advertise", "", "`HOST` by which the nodes reach this machine, if not its own address")
	return onCluster(cmd, func(ctx context.Context, client *cluster.Client, args []string) error {
		s.client, s.target, s.args = client, args[0], args[1:]
		return s.run(ctx)
	})
}

func (s *submission) run(ctx context.Context) (err error) {
	ctx, restoreSignals := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM) // so that dir is removed
	defer restoreSignals()
	if err := s.check(ctx); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "weir-submit"); err != nil {
		return err
	}
	defer os.RemoveAll(s.dir)
	if err := s.build(ctx); err != nil {
		return err
	}
	if s.replaces() {
		return s.replace(ctx)
	}
	if s.detach {
		return s.runDetached(ctx)
	}
	return s.runAttached(ctx)
}

// check finds what would stop the job, before time is spent on building it.
func (s *submission) check(ctx context.Context) (err error) {
	s.name, s.detach = cmp.Or(s.replaced, s.name, defaultName(s.target)), s.detach && !s.replaces()
	if err := cluster.CheckName(s.name); err != nil {
		return err
	}
	if s.settings, err = peekSettings(s.args); err != nil {
		return err
	}
	if s.detach && s.settings.checkpoint == "" {
		return errors.New("--detach needs a checkpoint from which a restarted driver can resume; add -- --checkpoint DIR or URL")
	}
	status, err := s.client.Status(ctx)
	if err != nil {
		return err
	}
	s.nodes = status.Nodes
	if s.replaces() {
		return s.findReplaced(ctx, status)
	}
	if app, err := status.App(s.name); err == nil && !app.State.Ended() {
		if takesOver := s.settings.takeover && !s.detach && !app.Detached; !takesOver {
			return cluster.NameTaken(s.name)
		}
	}
	return nil
}

func (s *submission) replaces() bool { return s.replaced != "" || s.checkOnly }

func defaultName(target string) string {
	path, _ := filepath.Abs(target)
	if filepath.Base(path) == "main.go" {
		path = filepath.Dir(path)
	}
	name := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), ".go"), ".exe")
	return strings.Join(strings.Fields(name), "-")
}

func (s *submission) build(ctx context.Context) (err error) {
	var platforms []string
	for _, node := range s.nodes {
		platforms = append(platforms, node.Platform)
	}
	if !s.detach {
		platforms = append(platforms, gossip.Platform)
	}
	if s.binaries, err = binariesOf(ctx, s.target, s.dir, platforms); err != nil {
		return err
	}
	idle := slices.DeleteFunc(slices.Clone(s.nodes), func(n cluster.Node) bool { return s.binaryFor(n.Platform) != "" })
	if len(idle) == len(s.nodes) {
		return fmt.Errorf("%s is built for %s, but the nodes run %s; submit its package instead", s.target, s.binaries[0].Platform, idle[0].Platform)
	}
	for _, node := range idle {
		fmt.Fprintf(os.Stderr, "weir: %s gets no worker, since it runs %s; submit the job's package to use it\n", node.Addr, node.Platform)
	}
	return nil
}

// binaryFor returns the path of the job's binary for a platform, if there is one.
func (s *submission) binaryFor(platform string) string {
	for _, b := range s.binaries {
		if b.Platform == platform {
			return b.Path
		}
	}
	return ""
}

func (s *submission) buildID() string { return s.binaries[0].BuildID() }
