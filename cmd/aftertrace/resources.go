package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"

	"github.com/aftertrace/aftertrace/formats"
)

// readFlags bound what reading traces may cost.
type readFlags struct {
	cpus, depth, names, events count
	memory, text, unzipped     byteSize
	scratch                    string
}

func (r *readFlags) register(cmd *cobra.Command) {
	f := cmd.Flags()
	f.Var(&r.cpus, "cpus", "cores to use (default: the container's limit)")
	f.Var(&r.memory, "memory", "memory to stay within, such as 4GiB (default: the container's limit)")
	f.StringVar(&r.scratch, "scratch", "",
		"`folder` for traces from buckets, and for events that do not fit in --memory "+
			"(default: the temporary folder)")
	f.Var(&r.depth, "max-depth", "levels of nesting in a trace (default 256)")
	f.Var(&r.text, "max-string", "length of one string in a trace (default 16MiB)")
	f.Var(&r.names, "max-names", "distinct names in a trace (default 1000000)")
	f.Var(&r.events, "max-events", "events of a trace (default 500000000)")
	f.Var(&r.unzipped, "max-unzipped", "size of a trace once unzipped (default 256GiB)")
}

const (
	// baseMemory is what the program itself, its embedded server and its clients take.
	baseMemory  = 64 << 20
	leastMemory = 96 << 20
)

// containerMemory returns the smaller of the container's and the machine's memory, or 0 if neither
// is known.
var containerMemory = sync.OnceValue(func() (least byteSize) {
	for _, provider := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		const unlimited = 1 << 60
		n, err := provider()
		if err != nil || n == 0 || n >= unlimited {
			continue
		}
		least = min(cmp.Or(least, unlimited), byteSize(n))
	}
	return least
})

// total returns the memory of the whole process, or 0 if there is no limit.
func (r *readFlags) total() int64 { return int64(cmp.Or(r.memory, containerMemory())) }

// limits returns the limits of reading. Their memory is for all traces together.
func (r *readFlags) limits() formats.Limits {
	limits := formats.Limits{
		Depth: int(r.depth), StringBytes: int(r.text), Names: int(r.names),
		Events: int(r.events), Unzipped: int64(r.unzipped),
	}
	if total := r.total(); total > 0 {
		// The collector needs room above what is live, and does not count the program's code.
		limits.Memory = max(total-baseMemory, 16<<20) / 5 * 4
	}
	return limits
}

// apply sets the limits of the whole process from the flags, and returns the options for reading.
func (r *readFlags) apply() (formats.Options, error) {
	if r.memory != 0 && r.memory < leastMemory {
		return formats.Options{}, usagef("--memory %s is too little to run in: give at least %s",
			&r.memory, new(byteSize(leastMemory)))
	}
	if r.cpus > 0 {
		runtime.GOMAXPROCS(min(int(r.cpus), runtime.NumCPU()))
	}
	userHasSetGo := r.memory == 0 && os.Getenv("GOMEMLIMIT") != ""
	if total := r.total(); total > 0 && !userHasSetGo {
		// The garbage collector does not count the pages of the program itself, which are most of
		// baseMemory.
		debug.SetMemoryLimit(max(total-baseMemory/8*7-total/20, baseMemory/2))
	}
	return formats.Options{Cores: runtime.GOMAXPROCS(0), Limits: r.limits(), Scratch: r.scratch}, nil
}

// memoryFor returns a value of --memory that leaves need bytes for traces and summaries.
func memoryFor(need int64) string {
	const step = 16 // MiB
	mebibytes := (need/4*5 + baseMemory) >> 20
	return fmt.Sprintf("%dMiB", (mebibytes/step+1)*step)
}
