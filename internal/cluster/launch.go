// Package cluster is what a job's binary knows of a cluster of daemons: the role in which it was
// started, how its driver gets workers, and the calls that daemons answer.
//
// A driver holds one stream open to every daemon, which announces the app and brings news of the
// membership, and one more for each worker. A daemon keeps nothing of an app beyond those streams,
// unless the app is detached. How a worker registers with its driver is not this package's concern.
package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"

	"github.com/weirstream/weir/internal/child"
	"github.com/weirstream/weir/internal/secret"
)

// A Kind is the part that a process plays.
type Kind int

// The kinds of process.
const (
	Standalone Kind = iota // started by the user
	Driver                 // started by weir submit, or by a daemon if it is detached
	Worker                 // started by a daemon, for a driver
	Instance               // started by the user in library mode; the process fills in its own Launch
)

// LaunchVariable is the environment variable that carries a Launch.
const LaunchVariable = "WEIR_LAUNCH"

// ExitSuperseded is the exit status of a driver whose checkpoint another has taken. A daemon does not
// restart it, since it would take the checkpoint back.
const ExitSuperseded = 3

// A Launch is what a process is told by the one that started it. For Standalone it is empty.
type Launch struct {
	Kind      Kind
	App       string        // the app's name in the cluster
	Build     string        // the same in the driver and its workers, whatever their platforms
	Secret    secret.Secret `json:"-"`
	Host      string        // to bind, with any port
	Advertise string        // the host by which other processes reach this one
	Dir       string        // a private work folder, removed when the process exits
	Node      string        // the name of the daemon that started the process, if one did

	// For a worker:
	Driver string // the driver's address
	Slots  int    // how many tasks it runs at once, until its driver says otherwise

	// For a driver:
	Submission string   // tells this submission from others under the same name
	Moves      int      // how often a detached app has gone to another node
	Takeover   bool     // take the name even if another attached driver holds it
	Resumed    bool     // a daemon restarted it, so what was meant for the first start is done
	Join       []string // addresses of daemons
	Binaries   []Binary
}

// Role returns how this process was started. From then on, one that was launched exits if its parent does.
func Role() (Launch, error) { return role() }

var role = sync.OnceValues(func() (Launch, error) {
	var l Launch
	text := os.Getenv(LaunchVariable)
	if text == "" {
		return l, nil
	}
	_ = os.Unsetenv(LaunchVariable) // programs that the job runs are not part of the cluster
	child.FollowParent()
	err := json.Unmarshal([]byte(text), &l)
	if err != nil {
		return l, fmt.Errorf("cannot read %s: %w; it is set by weir alone, so unset it", LaunchVariable, err)
	}
	l.Secret, err = secret.Load()
	return l, err
})

// Env returns the environment entries from which Role reads l.
func (l Launch) Env() []string {
	text, _ := json.Marshal(l) // strings and numbers cannot fail
	return []string{LaunchVariable + "=" + string(text), l.Secret.Env()}
}

// BuildID identifies the running code: by the id that weir submit gave it, or else by the binary's
// hash, which is computed on first use.
func BuildID() (string, error) { return buildID() }

var buildID = sync.OnceValues(func() (string, error) {
	l, err := Role()
	if err != nil || l.Build != "" {
		return l.Build, err
	}
	path, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find this program's binary: %w", err)
	}
	hash, err := HashFile(path)
	return Binary{Hash: hash, Path: path}.BuildID(), err
})
