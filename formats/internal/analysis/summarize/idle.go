package summarize

import (
	"math"
	"slices"
	"time"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/formats/summary"
	"github.com/aftertrace/aftertrace/internal/combine/ledger"
)

// leastUntraced is how long work must wait for a device that seems empty before we conclude that
// the device ran something else. A launch reaches an empty device within some microseconds.
const leastUntraced = int64(time.Millisecond)

// A gap lasts from start until the next work of a device.
type gap struct {
	start, length int64
	device        string
	next          timeline.Work
	// These are parts of its length, as in summary.Idle.
	late, queued, untraced int64
}

// cause returns the cause of the larger part of the gap.
func (g gap) cause() summary.Cause {
	switch {
	case g.late+g.queued == 0:
		return summary.Unknown
	case g.late >= g.queued:
		return summary.LateLaunch
	}
	return summary.Queued
}

// An idleMeter adds up gaps, and keeps the longest.
type idleMeter struct {
	timeline *timeline.Timeline
	// clocksAgree is false if the times of launches cannot be compared with those of the device.
	clocksAgree bool
	sum         summary.Idle
	longest     []gap // longest first

	// These go by rank. busyUntil is the end of the work that has been seen so far on any device,
	// and untraced has the stretches in which the devices ran work that the trace lacks.
	busyUntil []int64
	untraced  [][]timeline.Window
}

func newIdleMeter(l *timeline.Timeline, clocksAgree bool) *idleMeter {
	return &idleMeter{
		timeline:    l,
		clocksAgree: clocksAgree,
		busyUntil:   slices.Repeat([]int64{math.MinInt64}, l.Ranks()),
		untraced:    make([][]timeline.Window, l.Ranks()),
	}
}

// add is called for all work in order of start, before the work is added to its device's gauge.
func (m *idleMeter) add(w timeline.Work, device *gauge) {
	if device.started && w.Start > device.end {
		g := gap{start: device.end, length: w.Start - device.end, device: device.id, next: w}
		m.split(&g)
		m.count(g)
	}
	rank := m.timeline.Rank(w.Record)
	m.busyUntil[rank] = max(m.busyUntil[rank], w.End())
}

// split divides a gap at the moment when the work that ends it was handed to the device.
func (m *idleMeter) split(g *gap) {
	if g.next.Launch == timeline.None || !m.clocksAgree {
		return
	}
	launch := m.timeline.Launches.At(g.next.Launch)
	handedOver := launch.End()
	if blocks := g.next.Kind() == trace.Copy && launch.End() >= g.next.End(); blocks {
		handedOver = launch.Start
	}
	handedOver = min(max(handedOver, g.start), g.next.Start)
	g.late, g.queued = handedOver-g.start, g.next.Start-handedOver

	// While another device of the process is busy, the work may just be waiting for that one.
	rank := m.timeline.Rank(g.next.Record)
	empty := timeline.Window{Start: max(handedOver, m.busyUntil[rank]), End: g.next.Start}
	if empty.Length() >= leastUntraced {
		g.untraced = empty.Length()
		m.untraced[rank] = arena.Append(m.timeline.Arena, m.untraced[rank], empty)
	}
}

func (m *idleMeter) count(g gap) {
	m.sum.Count++
	m.sum.Total += g.length
	m.sum.LateLaunch += g.late
	m.sum.Queued += g.queued
	m.sum.Unknown += g.length - g.late - g.queued
	m.sum.Untraced += g.untraced

	at := len(m.longest)
	for at > 0 && m.longest[at-1].length < g.length {
		at--
	}
	if at < ledger.MostGaps {
		m.longest = slices.Insert(m.longest[:min(len(m.longest), ledger.MostGaps-1)], at, g)
	}
}

func (m *idleMeter) describe() summary.Idle {
	l, idle := m.timeline, m.sum
	idle.Gaps = []summary.Gap{}
	for _, g := range m.longest {
		described := summary.Gap{
			Start:      l.Header.BaseTime + g.start,
			Length:     g.length,
			Cause:      g.cause(),
			LateLaunch: g.late,
			Untraced:   g.untraced,
			Device:     g.device,
			NextKernel: l.Names[g.next.Name],
		}
		covering := coveringEvents(l, g)
		if call := m.hostCall(g, covering); call != nil && m.clocksAgree {
			described.HostCall, described.HostCallLength = l.Names[call.Name], call.Dur
			if operator := operatorAround(call, covering); operator != nil {
				described.HostOperator = l.Names[operator.Name]
			}
		}
		idle.Gaps = append(idle.Gaps, described)
	}
	return idle
}

// coveringEvents returns the host events of a gap's rank that cover more than half of it.
func coveringEvents(l *timeline.Timeline, g gap) []*trace.Record {
	half := g.length / 2
	return slices.DeleteFunc(l.HostEventsAt(g.start+half), func(r *trace.Record) bool {
		overlap := min(r.End(), g.next.Start) - max(r.Start, g.start)
		return overlap <= half || l.Rank(r) != l.Rank(g.next.Record)
	})
}

// hostCall returns the innermost of the events that cover a gap, or nil. Those on the thread that launched
// the next work come first, because other threads wait all the time without holding anything up.
func (m *idleMeter) hostCall(g gap, covering []*trace.Record) *trace.Record {
	l := m.timeline
	var threads []uint32 // ROCm can name one thread differently in a launch and in its operator
	if g.next.Launch != timeline.None {
		threads = append(threads, l.Launches.At(g.next.Launch).Track())
	}
	if g.next.Operator != timeline.None {
		threads = append(threads, l.Operators.At(g.next.Operator).Track())
	}
	own := shortest(covering, func(r *trace.Record) bool {
		return r.Kind() == trace.Overhead ||
			slices.Contains(threads, r.Track()) // the profiler's own work has no real thread
	})
	if own != nil {
		return own
	}
	return shortest(covering, func(*trace.Record) bool { return true })
}

// operatorAround returns the innermost operator or annotation around call, or nil.
func operatorAround(call *trace.Record, covering []*trace.Record) *trace.Record {
	return shortest(covering, func(r *trace.Record) bool {
		if r == call || r.Track() != call.Track() {
			return false
		}
		isOperator := r.Kind() == trace.Operator || r.Kind() == trace.Annotation
		return isOperator && r.Start <= call.Start && call.End() <= r.End()
	})
}

// shortest returns the shortest record that wanted accepts, or nil. Of records that are equally
// long it takes the last, so a launch wins over its operator.
func shortest(records []*trace.Record, wanted func(*trace.Record) bool) (best *trace.Record) {
	for _, r := range records {
		if wanted(r) && (best == nil || r.Dur <= best.Dur) {
			best = r
		}
	}
	return best
}
