package formats

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/finding"
)

// checkLostWork looks for launches whose device work ran but was not recorded.
func checkLostWork(logs []*launchLog) []Finding {
	var kernels, replays, copies loss
	for _, log := range logs {
		kernels.add(log, log.launchesWithoutWork())
		replays.add(log, log.shortReplays())
		copies.add(log, log.copiesWithoutWork())
	}
	var signs []string
	if kernels.count > 0 {
		signs = append(signs, fmt.Sprintf("No device work was recorded for %d of the launches (%s).",
			kernels.count, kernels.example))
	}
	if replays.count > 0 {
		signs = append(signs, fmt.Sprintf(
			"Fewer kernels than in another replay of the same graph were recorded for %d of the "+
				"graph launches (%s).", replays.count, replays.example))
	}
	if copies.count > 0 {
		signs = append(signs, fmt.Sprintf("No copy was recorded for %d of the copy calls (%s).",
			copies.count, copies.example))
	}
	if signs == nil {
		return nil
	}
	return []Finding{finding.New(finding.MissingKernels,
		"%s So device time is too low. The profiler dropped records, stopped before the work ran, "+
			"or cannot see into graphs, as on older ROCm. Synchronize before stopping it, "+
			"profile fewer steps, or switch graphs off (vLLM: --enforce-eager).",
		strings.Join(signs, " "))}
}

// A loss counts the launches that lack some or all of their work.
type loss struct {
	count   int
	example string
}

func (l *loss) add(log *launchLog, calls []trace.Ref) {
	if l.count == 0 && len(calls) > 0 {
		first := log.trace.Launches.At(calls[0])
		l.example = fmt.Sprintf("the first is %s, correlation %d",
			log.trace.Names[first.Name], first.Correlation)
	}
	l.count += len(calls)
}

// launchesWithoutWork returns the launches of kernels and graphs that have no work at all.
func (log *launchLog) launchesWithoutWork() (found []trace.Ref) {
	// ROCm can give a kernel the correlation of the previous launch on its thread.
	// That launch then has a kernel to spare.
	spare := map[uint32]uint32{} // by track
	for l := range log.all() {
		if l.pieces == 1 && len(spare) == 0 {
			continue
		}
		kind, track := log.kindOf(l), log.callOf(l).Track()
		switch {
		case kind == trace.CopyCall:
		case kind == trace.KernelLaunch && l.pieces > 1:
			spare[track] = l.pieces - 1
		case l.pieces > 0:
			delete(spare, track)
		case kind == trace.KernelLaunch && spare[track] > 0:
			spare[track]--
		default:
			found = arena.Append(log.trace.Arena, found, l.call)
		}
	}
	return log.dueToRun(found)
}

// shortReplays returns the graph launches that have less work than another launch of their graph.
// Only traces with graph ids can show this, since one program replays graphs of many sizes.
func (log *launchLog) shortReplays() (found []trace.Ref) {
	type graphKey struct {
		process string // of the device
		id      uint32
	}
	t := log.trace
	graphOf := func(l *launch) (key graphKey, isReplay bool) {
		if l.first == noWork || t.Device.Node(l.first).Graph == 0 {
			return key, false
		}
		return graphKey{t.Tracks[t.Device.At(l.first).Track()].Process, t.Device.Node(l.first).Graph}, true
	}
	most := map[graphKey]uint32{}
	for l := range log.all() {
		if key, isReplay := graphOf(l); isReplay {
			most[key] = max(most[key], l.pieces)
		}
	}
	if len(most) == 0 {
		return nil
	}
	for l := range log.all() {
		if key, isReplay := graphOf(l); isReplay && l.pieces < most[key] {
			found = arena.Append(t.Arena, found, l.call)
		}
	}
	return log.dueToRun(found)
}

// copiesWithoutWork returns the copy calls that have no work, if they are too many to be harmless.
// A copy of no bytes, or from host to host, leaves no record either.
func (log *launchLog) copiesWithoutWork() (found []trace.Ref) {
	const harmlessOneIn = 20
	for l := range log.all() {
		if l.pieces == 0 && log.kindOf(l) == trace.CopyCall {
			found = arena.Append(log.trace.Arena, found, l.call)
		}
	}
	found = log.dueToRun(found)
	areFew := len(found) < 2 || len(found)*harmlessOneIn < log.copyCalls
	if areFew || !log.tracesCopies() {
		return nil
	}
	return found
}

// tracesCopies reports whether the profiler was asked to record copies. With ROCm's own profilers
// that is an option of its own, so there only a recorded copy shows it.
func (log *launchLog) tracesCopies() bool {
	t := log.trace
	isHIP := func(name string) bool { return strings.HasPrefix(name, "hipMemcpy") }
	if t.Header.KinetoIDs || !slices.ContainsFunc(t.Names, isHIP) {
		return true
	}
	for _, r := range t.Device.All() {
		if r.Kind() == trace.Copy {
			return true
		}
	}
	return false
}

// dueToRun keeps the launches whose work ought to be in the trace. It drops those that were
// captured into a graph, and those that were still queued when the profiler stopped.
func (log *launchLog) dueToRun(calls []trace.Ref) []trace.Ref {
	if len(calls) == 0 {
		return nil
	}
	captured, end := log.duringCapture(), log.profileEnd()
	return slices.DeleteFunc(calls, func(ref trace.Ref) bool {
		call := log.trace.Launches.At(ref)
		return captured(call) || end.mayBeQueued(call)
	})
}

// duringCapture returns a test for the calls that were made while their process captured a graph.
// Those calls run nothing. Any thread may launch into a capture, as autograd's thread does.
func (log *launchLog) duringCapture() func(*trace.Record) bool {
	type change struct {
		time int64
		open int // the number of captures from then on
	}
	tracks, byProcess := log.trace.Tracks, map[string][]change{}
	for _, ref := range log.captureMarks {
		mark := log.trace.Launches.At(ref)
		process, begins := tracks[mark.Track()].Process, log.kinds[mark.Name] == trace.BeginCapture
		changes := byProcess[process]
		if len(changes) == 0 {
			changes = []change{{time: -trace.MaxTime}}
			if !begins {
				changes[0].open = 1 // The profiler started during a capture.
			}
		}
		open := changes[len(changes)-1].open
		if begins {
			open++
		} else {
			open = max(open-1, 0)
		}
		byProcess[process] = append(changes, change{mark.Start, open})
	}
	return func(r *trace.Record) bool {
		changes := byProcess[tracks[r.Track()].Process]
		i := sort.Search(len(changes), func(i int) bool { return changes[i].time > r.Start })
		return i > 0 && changes[i-1].open > 0
	}
}
