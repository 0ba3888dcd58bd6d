package formats

import (
	"cmp"
	"iter"
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// noWork stands for device work that the trace does not have.
const noWork = ^trace.Ref(0)

// A launch is a call that asks for device work, with the work that was recorded for it.
type launch struct {
	correlation int64
	start       int64     // of the call, copied here because fetching its record is slow
	call        trace.Ref // in Trace.Launches
	pieces      uint32    // the number of kernels, copies and memsets
	// first is the piece that starts first, and last the piece that ends last.
	// Both are noWork if no piece has times.
	first, last trace.Ref
}

// A launchLog holds the calls that one rank made to its devices. The checks for lost work and for
// clock skew compare these calls with what the devices recorded.
type launchLog struct {
	trace *trace.Trace
	kinds []trace.CallKind // by name

	launches     []launch    // in order of correlation, which is the order of the calls
	syncs        []trace.Ref // in order of start
	captureMarks []trace.Ref // the calls that begin or end a graph capture, in order of start

	// copyCalls counts the calls that ask for a copy.
	copyCalls int
	// mostEarly is the longest time by which work starts before its launch, or 0.
	mostEarly int64

	recent int // the position in launches that find returned last
}

// logLaunches returns a log for each rank, in order of first call.
func logLaunches(t *trace.Trace) []*launchLog {
	kinds := t.CallKinds()
	var logs []*launchLog
	byRank := map[uint32]*launchLog{}
	byTrack := make([]*launchLog, len(t.Tracks))
	for i, track := range t.Tracks {
		if byRank[track.Rank] == nil {
			byRank[track.Rank] = &launchLog{trace: t, kinds: kinds}
			logs = append(logs, byRank[track.Rank])
		}
		byTrack[i] = byRank[track.Rank]
	}
	// The list of launches is large, and growing it would leave twice its size as garbage.
	calls := make([]int, len(t.Tracks))
	for _, r := range t.Launches.All() {
		if kinds[r.Name] != trace.OtherCall {
			calls[r.Track()]++
		}
	}
	callsOfRank := map[*launchLog]int{}
	for track, n := range calls {
		callsOfRank[byTrack[track]] += n
	}
	for log, n := range callsOfRank {
		log.launches = arena.Make[launch](t.Arena, n)[:0]
	}
	for ref, r := range t.Launches.All() {
		if kinds[r.Name] != trace.OtherCall {
			byTrack[r.Track()].addCall(ref, r)
		}
	}
	for _, log := range logs {
		log.sort()
	}
	for ref, r := range t.Device.All() {
		if r.Occupies() {
			byTrack[r.Track()].addWork(ref, r)
		}
	}
	return logs
}

func (log *launchLog) addCall(ref trace.Ref, r *trace.Record) {
	switch log.kinds[r.Name] {
	case trace.BeginCapture, trace.EndCapture:
		log.captureMarks = arena.Append(log.trace.Arena, log.captureMarks, ref)
	case trace.DeviceSync, trace.StreamSync:
		log.syncs = arena.Append(log.trace.Arena, log.syncs, ref)
	case trace.MemsetCall: // Memsets are often empty, and then leave no record.
	default:
		if r.Correlation == 0 {
			return
		}
		if log.kinds[r.Name] == trace.CopyCall {
			log.copyCalls++
		}
		log.launches = append(log.launches, launch{
			correlation: r.Correlation, start: r.Start, call: ref, first: noWork, last: noWork,
		})
	}
}

func (log *launchLog) sort() {
	t := log.trace
	byStart := func(a, b trace.Ref) int { return cmp.Compare(t.Launches.At(a).Start, t.Launches.At(b).Start) }
	slices.SortStableFunc(log.syncs, byStart)
	slices.SortStableFunc(log.captureMarks, byStart)
	slices.SortFunc(log.launches, arena.Touching(t.Arena, func(a, b launch) int {
		if a.correlation != b.correlation {
			return cmp.Compare(a.correlation, b.correlation)
		}
		return cmp.Compare(a.start, b.start)
	}))
	// A call into the runtime may share its correlation with the driver's call inside it.
	kept := log.launches[:0]
	for l := range log.all() {
		if len(kept) == 0 || kept[len(kept)-1].correlation != l.correlation {
			kept = append(kept, *l)
		}
	}
	log.launches = kept
}

// all yields the launches.
func (log *launchLog) all() iter.Seq[*launch] {
	return func(yield func(*launch) bool) {
		for piece := range arena.Pieces(log.trace.Arena, log.launches) {
			for i := range piece {
				if !yield(&piece[i]) {
					return
				}
			}
		}
	}
}

func (log *launchLog) addWork(ref trace.Ref, r *trace.Record) {
	l := log.find(r.Correlation)
	if l == nil {
		return
	}
	l.pieces++
	if r.IsZeroed() {
		return
	}
	log.mostEarly = max(log.mostEarly, l.start-r.Start)
	if l.first == noWork || r.Start < log.trace.Device.At(l.first).Start {
		l.first = ref
	}
	if l.last == noWork || r.End() > log.trace.Device.At(l.last).End() {
		l.last = ref
	}
}

// find returns the launch with a correlation, or nil.
func (log *launchLog) find(correlation int64) *launch {
	// Profilers write device work nearly in the order of its launches.
	for i := log.recent; i < min(log.recent+4, len(log.launches)); i++ {
		if log.launches[i].correlation == correlation {
			log.recent = i
			return &log.launches[i]
		}
	}
	i, found := slices.BinarySearchFunc(log.launches, correlation, func(l launch, c int64) int {
		return cmp.Compare(l.correlation, c)
	})
	if !found {
		return nil
	}
	log.recent = i
	return &log.launches[i]
}

func (log *launchLog) callOf(l *launch) *trace.Record { return log.trace.Launches.At(l.call) }

func (log *launchLog) kindOf(l *launch) trace.CallKind { return log.kinds[log.callOf(l).Name] }

// sameProcess reports whether one process made both calls.
func (log *launchLog) sameProcess(a, b *trace.Record) bool {
	return log.trace.Tracks[a.Track()].Process == log.trace.Tracks[b.Track()].Process
}
