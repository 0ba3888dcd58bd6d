package formats

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/finding"
)

// clockTolerance is how far the clocks of a host and a device may disagree in a healthy trace.
const clockTolerance = int64(100 * time.Microsecond)

// checkClocks looks for device times that contradict the host's. Work cannot start before the call
// that launches it, and it cannot end after a synchronize that waited for it has returned.
func checkClocks(logs []*launchLog) []Finding {
	var early, late int64
	for _, log := range logs {
		early = max(early, log.mostEarly)
		if slices.ContainsFunc(log.syncs, log.returnsEarly) {
			late = max(late, log.workAfterSync())
		}
	}
	var sign string
	switch {
	case early > clockTolerance && early >= late:
		sign = fmt.Sprintf("starts up to %v before the call that launched it", time.Duration(early))
	case late > clockTolerance:
		sign = fmt.Sprintf("ends up to %v after a synchronize that waited for it had returned",
			time.Duration(late))
	default:
		return nil
	}
	return []Finding{finding.New(finding.ClockSkew,
		"The device's clock disagrees with the host's: device work %s. Durations are right, but "+
			"the causes of idle time are not, and a viewer shows the work out of place. "+
			"Profile again in a new process; a newer driver or PyTorch may help.", sign)}
}

// returnsEarly reports whether a synchronize returns well before the work of the last few launches
// ends. That may be harmless, but it is quick to test, and a late clock always shows it.
func (log *launchLog) returnsEarly(call trace.Ref) bool {
	const lastFew = 16
	sync := log.trace.Launches.At(call)
	next := sort.Search(len(log.launches), func(i int) bool { return log.launches[i].start >= sync.Start })
	return slices.ContainsFunc(log.launches[max(next-lastFew, 0):next], func(l launch) bool {
		return l.last != noWork && log.trace.Device.At(l.last).End()-clockTolerance > sync.End()
	})
}

// workAfterSync returns the longest time by which work ends after a synchronize that must have
// waited for it, or 0.
func (log *launchLog) workAfterSync() (most int64) {
	t := log.trace
	var queues queueEnds
	var latest *trace.Record         // the last launch so far that has work
	quickest := int64(trace.MaxTime) // the least latency since the device was last drained
	drained, next := false, 0
	for _, call := range log.syncs {
		sync := t.Launches.At(call)
		for ; next < len(log.launches) && log.callOf(&log.launches[next]).End() <= sync.Start; next++ {
			l := &log.launches[next]
			if l.last == noWork {
				continue
			}
			if drained {
				quickest, drained = trace.MaxTime, false
			}
			quickest, latest = min(quickest, t.Device.At(l.first).Start-l.start), log.callOf(l)
			queues.add(t.Device.At(l.last))
		}
		if latest == nil || !log.sameProcess(latest, sync) || len(queues) > mostQueues {
			continue
		}
		wholeDevice := log.kinds[sync.Name] == trace.DeviceSync
		overrun := queues.awaited(t, wholeDevice) - sync.End()
		// The call may have waited for a stream or a device that has no work in the trace. A late
		// clock differs from that in that it also delays every start by at least as much.
		isCertain := wholeDevice && len(t.Header.Devices) == 1
		if isCertain || overrun <= quickest {
			most = max(most, overrun)
		}
		drained = drained || wholeDevice
	}
	return most
}

// queueEnds holds the work that was launched last on each stream.
type queueEnds []*trace.Record

// mostQueues bounds the time that the check takes. No real program uses more streams.
const mostQueues = 256

func (q *queueEnds) add(work *trace.Record) {
	i := slices.IndexFunc(*q, func(r *trace.Record) bool { return r.Track() == work.Track() })
	if i >= 0 {
		(*q)[i] = work
	} else if len(*q) <= mostQueues {
		*q = append(*q, work)
	}
}

// awaited returns the earliest time at which a synchronize could return. The trace does not say
// which stream or device the call waited for, so this assumes the one that finishes first.
func (q queueEnds) awaited(t *trace.Trace, wholeDevice bool) int64 {
	first, last := q[0].End(), q[0].End()
	oneDevice := true
	for _, work := range q[1:] {
		first, last = min(first, work.End()), max(last, work.End())
		oneDevice = oneDevice && t.Tracks[work.Track()].Process == t.Tracks[q[0].Track()].Process
	}
	if wholeDevice && oneDevice {
		return last
	}
	return first
}
