package cluster

import (
	"fmt"
	"io/fs"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/weirstream/weir/internal/gossip"
	"github.com/weirstream/weir/internal/rpc"
)

// Stop is served by a driver. It returns once the stop has begun.
var Stop = rpc.NewCall[StopRequest, struct{}]("weir.Driver/Stop")

// A StopRequest asks a driver to commit, publish and exit, or with Now to exit at once.
type StopRequest struct{ Now bool }

// The calls that drivers make to daemons.
var (
	// Attach announces an app for as long as the stream lasts. It fails with fs.ErrExist if another
	// driver holds the name.
	Attach = rpc.NewStream[Announcement, View]("weir.Daemon/Attach")
	// RunWorker runs a worker, and kills it if the stream breaks. It fails if the worker does.
	RunWorker = rpc.NewStream[WorkerSpec, Output]("weir.Daemon/RunWorker")
	// RetireWorker asks the worker with the given id to hand over and exit, and kills it if it does not.
	RetireWorker = rpc.NewCall[string, struct{}]("weir.Daemon/RetireWorker")
	// HasBinary reports whether the daemon holds the binary with the given hash.
	HasBinary = rpc.NewCall[string, bool]("weir.Daemon/HasBinary")
	// Upload stores part of a binary.
	Upload = rpc.NewCall[Chunk, struct{}]("weir.Daemon/Upload")
)

// The calls that a Client makes to any one daemon.
var (
	// Ping returns the daemon that answers.
	Ping = rpc.NewCall[struct{}, gossip.Member]("weir.Daemon/Ping")
	// GetStatus describes the cluster.
	GetStatus = rpc.NewCall[struct{}, Status]("weir.Daemon/GetStatus")
	// Detach has the daemon run a driver, and returns once that has attached or ended.
	Detach = rpc.NewCall[Submission, App]("weir.Daemon/Detach")
	// StopDetached has a detached app stopped for good, without waiting.
	StopDetached = rpc.NewCall[DetachedStop, struct{}]("weir.Daemon/StopDetached")
	// ReadLog returns the next piece of a detached app's output.
	ReadLog = rpc.NewCall[LogPosition, LogPiece]("weir.Daemon/ReadLog")
	// ToDriver reaches the driver of the app with the given name.
	ToDriver = rpc.NewRelay("weir.Daemon/ToDriver")
	// ToNode reaches the daemon at the given address.
	ToNode = rpc.NewRelay("weir.Daemon/ToNode")
)

// An Announcement is a driver's claim to an app's name.
type Announcement struct {
	App      App
	Takeover bool
}

// A View is what a daemon tells the drivers that are attached to it, whenever it changes.
type View struct {
	Self    gossip.Member
	Peers   []string // the addresses of all daemons
	Apps    []string // those that have workers here
	Leaving bool     // it starts no more workers
}

// A WorkerSpec describes a worker to start.
type WorkerSpec struct {
	ID         string
	App, Build string
	Binary     string // its hash
	Args       []string
	Cwd        string // used if the node has such a folder
	Driver     string
	Slots      int
}

// Output is a piece of what a worker wrote.
type Output struct {
	Stderr bool
	Data   []byte
}

// A Chunk is part of a binary. With the last, the daemon checks the hash.
type Chunk struct {
	Hash, Upload string
	Offset       int64
	Data         []byte
	Last         bool
}

// A Submission is all that a daemon needs to run a detached driver.
type Submission struct {
	Name, Build string
	Binaries    []Binary
	Args, Env   []string
	Cwd         string // used if the node has such a folder
	Checkpoint  string // an absolute path or a URL
	ConfigName  string // the config file's base name, if there is one
	Config      []byte
}

// A DetachedStop names a detached app to stop.
type DetachedStop struct {
	App string
	Now bool
}

// A LogPosition is a place in an app's log. With only App set, it is the start.
type LogPosition struct {
	App     string
	Segment string
	Offset  int64
}

// A LogPiece is part of a log. Its Data is empty at the end of what has been written.
type LogPiece struct {
	Data []byte
	Next LogPosition
}

// Status is one daemon's picture of the cluster.
type Status struct {
	Nodes []Node // by address
	Apps  []App  // by name
}

// A Node is a daemon and what it runs.
type Node struct {
	gossip.Member
	Answers bool      `json:"answers"` // if not, its workers are unknown
	Workers []Process `json:"workers"`
}

// A Process is a running worker.
type Process struct {
	App string `json:"app"`
	PID int    `json:"pid"`
}

// An App is a submitted job.
type App struct {
	Name       string    `json:"name"`
	Submission string    `json:"submission"`
	Build      string    `json:"build"`
	State      State     `json:"state"`
	Started    time.Time `json:"started"`
	Driver     string    `json:"driver,omitempty"` // its address
	PID        int       `json:"pid,omitempty"`    // the driver's
	Workers    int       `json:"workers"`
	Detached   bool      `json:"detached"`
	Node       string    `json:"node,omitempty"` // the daemon that runs a detached driver
	Restarts   int       `json:"restarts"`
	Moves      int       `json:"moves"`
	LastExit   string    `json:"last_exit,omitempty"`
}

// A State is where an app is in its life.
type State string

// The states of an app. An attached one is listed only while it runs.
const (
	Starting State = "starting" // its driver has not attached yet, or is about to be restarted
	Running  State = "running"
	Orphaned State = "orphaned" // its node is gone, and no other has taken it yet
	Stopping State = "stopping"
	Stopped  State = "stopped"
	Finished State = "finished"
	Failed   State = "failed"
)

// Ended reports whether the app will never run again.
func (s State) Ended() bool { return s == Stopped || s == Finished || s == Failed }

var validName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+-]*$`) // a count here would take 4 ms to compile, at every start

// CheckName refuses a name that an app cannot have.
func CheckName(name string) error {
	if !validName.MatchString(name) || utf8.RuneCountInString(name) > 64 {
		return fmt.Errorf("%q cannot name an app; give --name up to 64 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// NameTaken is the error for a second app under one name. It matches fs.ErrExist.
func NameTaken(name string) error {
	return kindError{fmt.Sprintf("an app named %s is already running; choose another --name, or run `weir stop %[1]s` first", name), fs.ErrExist}
}

// NoSuchApp is the error for a name that no app has. It matches fs.ErrNotExist.
func NoSuchApp(name string) error {
	return kindError{fmt.Sprintf("no app is named %q; `weir ps` lists them", name), fs.ErrNotExist}
}

type kindError struct {
	message string
	kind    error
}

func (e kindError) Error() string { return e.message }
func (e kindError) Unwrap() error { return e.kind }
