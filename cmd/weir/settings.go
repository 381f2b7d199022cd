package main

import (
	"cmp"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cast"
	"github.com/spf13/pflag"

	"github.com/weirstream/weir/internal/config"
)

// jobSettings is the little that submit must know of a job's settings. Only the job can read them all,
// since only it knows its own flags, and so it is the job that reports mistakes.
type jobSettings struct {
	file       string
	checkpoint string
	takeover   bool
	restores   bool
}

func peekSettings(args []string) (jobSettings, error) {
	given := map[string]string{}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.BoolP("help", "h", false, "")
	file := flags.String("config", os.Getenv("WEIR_CONFIG"), "")
	flags.Func("set", "", func(pair string) error {
		key, value, _ := strings.Cut(pair, "=")
		given[key] = value
		return nil
	})
	for _, key := range []string{"checkpoint", "restore"} {
		flags.Func(key, "", func(value string) error { return flags.Set("set", key+"="+value) })
	}
	flags.BoolFunc("takeover", "", func(value string) error { return flags.Set("set", "takeover="+value) })
	if err := flags.Parse(args); err != nil {
		return jobSettings{}, err
	}

	var inFile map[string]any
	if *file != "" {
		var err error
		if inFile, err = config.ReadFile(*file); err != nil {
			return jobSettings{}, err
		}
	}
	setting := func(key string) string {
		return cmp.Or(given[key], os.Getenv("WEIR_"+strings.ToUpper(key)), cast.ToString(inFile[key]))
	}
	takeover, _ := strconv.ParseBool(setting("takeover"))
	return jobSettings{*file, setting("checkpoint"), takeover, setting("restore") != ""}, nil
}
