package formats

import (
	"time"

	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// A profileEnd describes the state of a rank's devices when the profiler stopped.
//
// A profiler that stops without a synchronize has the launches of all work that was still queued,
// but not the work. Such a trace has lost nothing: it is complete for the time that it covers.
type profileEnd struct {
	// frontier is the time of the last launch that is known to have run. With several streams
	// it is that of the stream which lags most.
	frontier int64
	// lastWork is the end of the last recorded work.
	lastWork int64
	// horizon is the earliest time at which work may have begun and not finished before the stop.
	horizon int64
}

// mayBeQueued reports whether the work of a call may still have been waiting or running at the stop.
func (e profileEnd) mayBeQueued(call *trace.Record) bool {
	return call.Start >= e.frontier && max(e.lastWork, call.End()) >= e.horizon
}

// A streamUse is when a stream had work.
type streamUse struct {
	lastLaunch, lastEnd int64
	longestPause        int64
}

func (log *launchLog) profileEnd() profileEnd {
	// Fewer pieces of work than this do not show how long the program's kernels take.
	const leastPieces = 16
	streams, pieces := map[uint32]*streamUse{}, 0
	end := profileEnd{frontier: trace.MaxTime, lastWork: -trace.MaxTime}
	for l := range log.all() {
		if l.last == noWork {
			continue
		}
		first, last := log.trace.Device.At(l.first), log.trace.Device.At(l.last)
		use := streams[last.Track()]
		if use == nil {
			use = &streamUse{lastEnd: first.Start}
			streams[last.Track()] = use
		}
		use.longestPause = max(use.longestPause, first.Start-use.lastEnd)
		use.lastLaunch, use.lastEnd = log.callOf(l).Start, last.End()
		end.lastWork = max(end.lastWork, last.End())
		pieces += int(l.pieces)
	}
	if pieces < leastPieces {
		return end
	}
	stop, longestRun := stopAndLongestRun(log.trace)
	end.horizon = stop - longestRun
	for _, use := range streams {
		// A stream that has been silent for longer than ever before has no more work.
		if inUse := use.lastEnd+use.longestPause >= end.horizon; inUse || use.lastEnd == end.lastWork {
			end.frontier = min(end.frontier, use.lastLaunch)
		}
	}
	for _, call := range log.syncs {
		sync := log.trace.Launches.At(call)
		if log.kinds[sync.Name] == trace.DeviceSync || sync.End() >= end.lastWork {
			end.frontier = max(end.frontier, sync.Start)
		}
	}
	return end
}

// stopAndLongestRun returns the end of the trace's last event, and how long a kernel may take from
// its launch to its end on a free device.
func stopAndLongestRun(t *trace.Trace) (stop, longestRun int64) {
	const launchLatency = int64(100 * time.Microsecond)
	stop = -trace.MaxTime
	for _, list := range []*trace.List{&t.Operators, &t.Launches, &t.Device} {
		for _, r := range list.All() {
			stop = max(stop, r.End())
			if r.Occupies() {
				longestRun = max(longestRun, r.Dur)
			}
		}
	}
	return stop, longestRun + longestRun/2 + launchLatency
}
