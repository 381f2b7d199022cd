package config

import "time"

// Settings is the tuning config. Each setting is declared here once: its key, its default, its
// meaning and, if it has one, its flag.
type Settings struct {
	Interval   Interval `key:"interval" flag:"interval" default:"1s" help:"batch interval: a duration, or auto"`
	Checkpoint string   `key:"checkpoint" flag:"checkpoint" help:"checkpoint folder or s3:// URL; by default weir-data/JOB, or a temporary one for a job that only prints"`
	Fresh      bool     `key:"fresh" flag:"fresh" help:"publish what the old checkpoint had committed, set it aside and start over"`
	Takeover   bool     `key:"takeover" flag:"takeover" help:"take the checkpoint even if its driver is alive"`
	Restore    string   `key:"restore" flag:"restore" help:"start from a savepoint's name, or from the last restore point before a time"`
	Rename     []string `key:"rename" flag:"rename" help:"OLD=NEW: give what the checkpoint holds for OLD to the operator, source or output NEW"`
	Drop       []string `key:"drop" flag:"drop" help:"discard what the checkpoint holds for this operator, source or output"`
	Check      bool     `key:"check" flag:"check" help:"only check that this build can resume the checkpoint"`
	Drain      bool     `key:"drain" flag:"drain" help:"process the input that exists now, publish all output and exit"`
	Finish     bool     `key:"finish" flag:"finish" help:"drain, then close every window; the checkpoint is then final"`
	UI         string   `key:"ui" flag:"ui" help:"HOST:PORT of the console and API, or off; by default 127.0.0.1:4040, or the next free port"`
	Slots      int      `key:"slots" flag:"slots" help:"task slots in each process; 0 is one for each core"`
	Bind       string   `key:"bind" flag:"bind" help:"HOST:PORT on which other instances of this job can join"`
	Join       []string `key:"join" flag:"join" help:"HOST:PORT of a running instance of this job, to share its work"`
	Advertise  string   `key:"advertise" flag:"advertise" help:"host by which other machines reach this one, if it differs from the bound one"`
	Log        string   `key:"log" default:"warn" oneof:"debug,info,warn,error" help:"least level that is logged"`

	Workers     int                 `key:"workers" help:"worker processes on a cluster; 0 is one on every node"`
	Partitions  int                 `key:"partitions" help:"partitions after a shuffle; 0 follows the number of slots"`
	KeyGroups   int                 `key:"key_groups" default:"128" min:"1" max:"32768" help:"key groups of new state, which is the most partitions that it can ever have"`
	Operators   map[string]Operator `key:"operators" help:"overrides by the name of an operator or source"`
	Memory      Size                `key:"memory" help:"memory budget of each process; 0 is half of the machine's or container's"`
	OnError     string              `key:"on_error" default:"fail" oneof:"fail,set-aside" help:"what follows an error or panic in an operator's function"`
	DeadLetters string              `key:"dead_letters" help:"folder for rejected records; by default CHECKPOINT-dead-letters, or weir-data/JOB-dead-letters if the checkpoint is temporary or on S3"`

	Auto          Auto          `key:"auto"`
	Batch         Batch         `key:"batch"`
	Commit        Commit        `key:"commit"`
	Autoscale     Autoscale     `key:"autoscale"`
	RestorePoints RestorePoints `key:"restore_points"`
}

// Auto bounds the batch interval when it is auto.
type Auto struct {
	Min    time.Duration `key:"min" default:"2ms" min:"1us" help:"shortest interval"`
	Max    time.Duration `key:"max" default:"10s" help:"longest interval"`
	Target time.Duration `key:"target" help:"latency to aim for, by giving up headroom"`
}

// Batch bounds the input of one batch.
type Batch struct {
	MaxBytes Size `key:"max_bytes" help:"most input in one batch; 0 follows the memory budget"`
}

// Commit sets how often the job commits. Output waits for the commit.
type Commit struct {
	Every time.Duration `key:"every" help:"least time between commits; 0 commits every batch"`
	AtEnd bool          `key:"at_end" help:"commit only when the run ends"`
}

// Autoscale lets the number of workers follow the load.
type Autoscale struct {
	Min int `key:"min" default:"1" min:"1" help:"fewest workers"`
	Max int `key:"max" help:"most workers; 0 turns scaling off"`
}

// RestorePoints sets how far back --restore can go. Savepoints are kept until they are deleted.
type RestorePoints struct {
	Every time.Duration `key:"every" default:"1h" help:"time between restore points; one is also kept at each change of build"`
	Keep  time.Duration `key:"keep" default:"24h" help:"how long a restore point is kept"`
}

// Operator overrides what the job's code sets for one operator or source.
type Operator struct {
	Partitions       int   `key:"partitions" help:"partitions of the operator"`
	MaxRunning       int   `key:"max_running" help:"how many of its tasks may run at once"`
	MaxRate          int64 `key:"max_rate" help:"most rows a second from the source"`
	MaxPartitionRate int64 `key:"max_partition_rate" help:"most rows a second from each of its partitions"`
}
