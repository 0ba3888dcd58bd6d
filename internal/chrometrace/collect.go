package chrometrace

import (
	"bytes"
	"sync/atomic"

	"github.com/aftertrace/aftertrace/internal/jsonscan"
	"github.com/aftertrace/aftertrace/internal/trace"
)

// A part is what a stretch of the events array yields.
type part struct {
	trace.Events
	labels []label
}

// A label is the name that a metadata event gives to a process or a thread.
type label struct {
	process, thread, name string
	ofThread              bool
}

// A collector turns the events of one parser into records. Each core has its
// own, with its own caches in front of the trace's shared tables.
type collector struct {
	*parser
	trace *trace.Trace
	part  *part
	held  *atomic.Int64 // records of all cores, counted in batches
	batch int

	names     map[string]uint32 // by raw text
	tracks    map[string]uint32 // by trackKey
	trackKey  []byte            // of the last event: raw pid, a zero byte, raw tid
	pidLength int
	lastTrack uint32
}

const batchSize = 1024

func newCollector(p *parser, t *trace.Trace, held *atomic.Int64) *collector {
	return &collector{parser: p, trace: t, held: held, names: map[string]uint32{}, tracks: map[string]uint32{}}
}

// collect records the parser's current event.
func (c *collector) collect() error {
	switch c.role {
	case pythonFrame:
		c.part.Frames++
	case operator:
		return c.add(&c.part.Operators)
	case launch:
		return c.add(&c.part.Launches)
	case device:
		return c.add(&c.part.Device)
	case unplaced:
		return c.add(&c.part.Unplaced)
	case instant:
		if string(c.decoded(c.fields[fieldName])) == "[memory]" {
			return c.add(&c.part.Memory)
		}
	case metadata:
		return c.label()
	case noEvent, ignored, wholeSpan, launchFlow:
	}
	return nil
}

func (c *collector) add(list *trace.List) error {
	if !c.has(fieldTs) && !c.has(fieldDur) {
		return nil
	}
	r, kind := c.record()
	track, err := c.track()
	if err != nil {
		return err
	}
	r.Place(kind, track)
	if r.Name, err = c.name(); err != nil {
		return err
	}
	list.Add(r)
	return c.count()
}

// record returns the times, ids and kind of the current event.
func (p *parser) record() (r trace.Record, kind trace.Kind) {
	kind = p.kind
	r.Start, _ = jsonscan.Nanoseconds(p.text(fieldTs))
	if p.role == instant {
		r.ID, kind = jsonscan.Int(p.text(argBytes)), trace.HostMemory
		if jsonscan.Int(p.text(argDeviceType)) != 0 {
			kind = trace.DeviceMemory
		}
		return r, kind
	}
	if kind == trace.Begin || kind == trace.End {
		return r, kind
	}
	var ok bool
	if r.Dur, ok = jsonscan.Nanoseconds(p.text(fieldDur)); !ok {
		r.Dur = -1 // nan, nothing, or a negative number that wrapped around: all suspect
	}
	if p.role == unplaced {
		return r, kind
	}
	r.ID = jsonscan.Int(p.text(argExternalID))
	if p.role != operator {
		r.Correlation = jsonscan.Int(p.text(argCorrelation))
	}
	// Exports with nanosecond times widen device annotations by 1 ns at each end.
	if kind == trace.DeviceAnnotation && r.Dur >= 0 && bytes.ContainsAny(p.text(fieldTs), ".,") {
		r.Start, r.Dur = r.Start+1, max(r.Dur-2, 0)
	}
	return r, kind
}

func (c *collector) name() (uint32, error) {
	raw := c.text(fieldName)
	if id, ok := c.names[string(raw)]; ok {
		return id, nil
	}
	id, err := c.trace.InternName(jsonscan.Text(raw))
	if err == nil && len(c.names) < mostCached {
		c.names[string(raw)] = id
	}
	return id, err
}

// mostCached bounds each core's caches; the trace's own tables are bounded by its limits.
const mostCached = 1 << 16

func (c *collector) track() (uint32, error) {
	pid, tid := c.text(fieldPid), c.text(fieldTid)
	if key := c.trackKey; len(key) > 0 && bytes.Equal(key[:c.pidLength], pid) && bytes.Equal(key[c.pidLength+1:], tid) {
		return c.lastTrack, nil
	}
	c.trackKey, c.pidLength = append(append(append(c.trackKey[:0], pid...), 0), tid...), len(pid)
	id, ok := c.tracks[string(c.trackKey)]
	if !ok {
		var err error
		if id, err = c.trace.InternTrack(jsonscan.Text(pid), jsonscan.Text(tid)); err != nil {
			c.trackKey = c.trackKey[:0]
			return 0, err
		}
		if len(c.tracks) < mostCached {
			c.tracks[string(c.trackKey)] = id
		}
	}
	c.lastTrack = id
	return id, nil
}

func (c *collector) label() error {
	what := string(c.decoded(c.fields[fieldName]))
	if what != "process_name" && what != "thread_name" {
		return nil
	}
	c.part.labels = append(c.part.labels, label{
		process: jsonscan.Text(c.text(fieldPid)), thread: jsonscan.Text(c.text(fieldTid)),
		name: jsonscan.Text(c.text(argName)), ofThread: what == "thread_name",
	})
	return c.count()
}

func (c *collector) count() error {
	if c.batch++; c.batch < batchSize {
		return nil
	}
	c.batch = 0
	return c.trace.CheckEvents(int(c.held.Add(batchSize)))
}

func (p *part) join(other *part) {
	p.Join(&other.Events)
	p.labels = append(p.labels, other.labels...)
}

// applyLabels names the tracks of t.
func (p *part) applyLabels(t *trace.Trace) {
	processes, threads := map[string]string{}, map[[2]string]string{}
	for _, l := range p.labels {
		if l.ofThread {
			threads[[2]string{l.process, l.thread}] = l.name
		} else {
			processes[l.process] = l.name
		}
	}
	for i := range t.Tracks {
		track := &t.Tracks[i]
		track.ProcessName, track.ThreadName = processes[track.Process], threads[[2]string{track.Process, track.Thread}]
	}
}
