package formats

import (
	"iter"
	"runtime"
	"time"

	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// An Event is one timed event of a trace.
type Event struct {
	Name string
	Kind EventKind
	// Start is in nanoseconds, on the trace's own clock.
	Start    int64
	Duration time.Duration
	// Process and Thread are the trace's ids for them. For work on a device they stand for the
	// device and its stream.
	Process, Thread string
	// Correlation is the same for a launch and for the device work that it started. It is unique
	// only within one rank, and is 0 if the trace gives none.
	Correlation int64
}

// An EventKind says what an event measures. Later versions may add kinds.
type EventKind string

// The kinds of event.
const (
	KindOperator         EventKind = "operator"          // on the host; also any event without a category
	KindAnnotation       EventKind = "annotation"        // on the host: a range that the program named
	KindLaunch           EventKind = "launch"            // on the host: a call into the runtime or driver
	KindOverhead         EventKind = "overhead"          // on the host: the profiler's own work
	KindKernel           EventKind = "kernel"            // on a device; a TPU's can lie within one another
	KindCopy             EventKind = "copy"              // on a device
	KindMemset           EventKind = "memset"            // on a device
	KindSync             EventKind = "sync"              // on a device: a wait
	KindDeviceAnnotation EventKind = "device_annotation" // on a device: a range around other events
)

var eventKinds = [...]EventKind{
	trace.Operator:         KindOperator,
	trace.Annotation:       KindAnnotation,
	trace.Launch:           KindLaunch,
	trace.Overhead:         KindOverhead,
	trace.Kernel:           KindKernel,
	trace.NestingOp:        KindKernel,
	trace.Copy:             KindCopy,
	trace.Memset:           KindMemset,
	trace.Sync:             KindSync,
	trace.DeviceAnnotation: KindDeviceAnnotation,
}

// Events yields the events from which the table was made: operators and annotations, then launches,
// then what ran on devices. They are not sorted by time. A trace without numbers has none. Several
// goroutines may range over the events at once.
func (p *Profile) Events() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		defer runtime.KeepAlive(p)
		t := p.trace
		if t == nil {
			return
		}
		for _, list := range []*trace.List{&t.Operators, &t.Launches, &t.Device} {
			for _, r := range list.All() {
				track := &t.Tracks[r.Track()]
				event := Event{
					Name: t.Names[r.Name], Kind: eventKinds[r.Kind()],
					Start: r.Start, Duration: time.Duration(r.Dur),
					Process: track.Process, Thread: track.Thread, Correlation: r.Correlation,
				}
				if !yield(event) {
					return
				}
			}
		}
	}
}
