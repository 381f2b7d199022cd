package console

import (
	"cmp"
	"fmt"
	"net/http"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/weirstream/weir/internal/pause"
)

// serveProfile answers go tool pprof. Importing net/http/pprof instead would put the profiles, with no
// token, on the default mux of every program that embeds a job.
func serveProfile(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("profile")
	switch profile := pprof.Lookup(name); {
	case profile != nil:
		debug, _ := strconv.Atoi(r.FormValue("debug")) // anything else is the binary form
		_ = profile.WriteTo(w, debug)                  // it fails only if the caller has gone
	case name == "profile":
		serveCPUProfile(w, r)
	case name == "":
		fmt.Fprintln(w, "profile")
		for _, profile := range pprof.Profiles() {
			fmt.Fprintln(w, profile.Name())
		}
	default:
		fail(w, http.StatusNotFound, fmt.Errorf("there is no profile %q; /debug/pprof/ lists them", name))
	}
}

const maxProfileSeconds = 50

func serveCPUProfile(w http.ResponseWriter, r *http.Request) {
	seconds, err := strconv.Atoi(cmp.Or(r.FormValue("seconds"), "30"))
	if err != nil || seconds < 1 || seconds > maxProfileSeconds {
		fail(w, http.StatusBadRequest, fmt.Errorf("give seconds from 1 to %d", maxProfileSeconds))
		return
	}
	if err := pprof.StartCPUProfile(w); err != nil {
		fail(w, http.StatusConflict, err)
		return
	}
	defer pprof.StopCPUProfile()
	pause.For(r.Context(), time.Duration(seconds)*time.Second)
}
