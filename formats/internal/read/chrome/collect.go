package chrome

import (
	"bytes"

	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// A part holds what was read from one stretch of the array of events.
type part struct {
	trace.Events
	labels
	arrows     trace.List // halves of the role ownerArrow, whose Correlation is the arrow's id
	deviceType string     // of the first event that has one
	arrivals   []arrival  // in file order; a process may be listed more than once

	// These count the timed events that yield no record.
	withoutPhase trace.Unread
	async        asyncRanges
}

// asyncRanges adds up asynchronous ranges, whose begin and end are separate events. If every range
// has both, their total time is the sum of the ends minus the sum of the begins.
type asyncRanges struct{ begins, ends, time int64 }

func (p *part) join(other *part) {
	for _, a := range other.arrivals {
		p.arrivals = append(p.arrivals, arrival{a.process, p.Device.Len() + a.deviceRecords})
	}
	p.Join(&other.Events)
	p.arrows.Join(&other.arrows)
	p.labels.join(&other.labels)
	if p.deviceType == "" {
		p.deviceType = other.deviceType
	}
	p.withoutPhase.Events += other.withoutPhase.Events
	p.withoutPhase.Time += other.withoutPhase.Time
	p.async.begins += other.async.begins
	p.async.ends += other.async.ends
	p.async.time += other.async.time
}

// noteUnread tells t of the timed events that are in no record.
func (p *part) noteUnread(t *trace.Trace) {
	if p.withoutPhase.Events > 0 {
		p.withoutPhase.What = "events of no known phase"
		t.AddUnread(p.withoutPhase)
	}
	if p.async.begins > 0 {
		unread := trace.Unread{What: "asynchronous ranges", Events: p.async.begins}
		if p.async.begins == p.async.ends {
			unread.Time = p.async.time
		}
		t.AddUnread(unread)
	}
}

// A collector turns the events of one parser into records. Each core has its own.
type collector struct {
	*parser
	*reading
	part *part

	batch int // records that reading.events does not count yet
	// counting is true once memory has run out. Events are then only counted, so that the error can
	// say how much memory the trace needs.
	counting bool

	last       *trace.Record // of the current event, if it has one
	lastDetail uint32
	lastNode   trace.Node

	caches
	repeats repeats
}

const batchSize = 1024

func newCollector(p *parser, r *reading) *collector {
	p.Budget = r.trace.Budget
	return &collector{parser: p, reading: r, part: &part{Events: r.trace.NewEvents()}, caches: newCaches()}
}

// collect records the parser's current event.
func (c *collector) collect() error {
	if c.counting {
		return c.countOnly()
	}
	if err := c.keep(); err != nil {
		return c.startCounting(err)
	}
	if c.matched() {
		c.learnRepeat()
	}
	return nil
}

func (c *collector) keep() error {
	switch c.role {
	case pythonFrame:
		c.part.Frames++
		if c.isModule() {
			return c.addModule()
		}
	case operator:
		return c.add(&c.part.Operators)
	case launch:
		return c.add(&c.part.Launches)
	case device:
		return c.add(&c.part.Device)
	case unplaced:
		return c.add(&c.part.Unplaced)
	case instant:
		if c.isMemory() {
			return c.addAllocation()
		}
		if string(c.decoded(c.span(fieldName))) == "[OutOfMemory]" {
			return c.addFailedAllocation()
		}
	case metadata:
		return c.label()
	case ownerArrow:
		return c.addArrow()
	case noEvent, unknownPhase, asyncBegin, asyncEnd:
		c.addUnread()
	case ignored, wholeSpan, launchFlow:
	}
	return nil
}

func (p *parser) isMemory() bool { return string(p.decoded(p.span(fieldName))) == "[memory]" }

// isRecord reports whether Read makes a record of the current event.
func (p *parser) isRecord() bool {
	if !p.has(fieldTs) && !p.has(fieldDur) {
		return false
	}
	if p.role == instant {
		return p.isMemory()
	}
	return p.role >= operator && p.role <= unplaced
}

func (c *collector) add(list *trace.List) error {
	if !c.has(fieldTs) && !c.has(fieldDur) {
		return nil
	}
	// The record is filled in place, because copying it would stall on its narrow fields.
	r := list.Grow()
	if err := c.record(r); err != nil {
		return err
	}
	list.Settle(r)
	if c.part.deviceType == "" {
		c.part.deviceType = c.deviceType
	}
	if err := c.describe(list); err != nil {
		return err
	}
	c.last = r
	return c.count(1)
}

func (c *collector) addFailedAllocation() error {
	var r trace.Record
	if err := c.record(&r); err != nil {
		return err
	}
	c.part.FailedAllocations.Add(r)
	return c.trace.Budget.TakeSpillable(trace.EventCost)
}

// record fills a zero record with the current event.
func (c *collector) record(r *trace.Record) (err error) {
	var ok bool
	if r.Start, ok = c.Nanoseconds(c.span(fieldTs)); !ok {
		c.part.Undated++
	}
	if r.Name, err = c.name(c.span(fieldName)); err != nil {
		return err
	}
	kind := c.kind
	switch {
	case c.role == instant:
		r.SetBytes(c.Int(c.span(argBytes)))
		kind = trace.HostMemory
		if c.Int(c.span(argDeviceType)) != 0 {
			kind = trace.DeviceMemory
		}
	case kind != trace.Begin && kind != trace.End:
		c.measure(r)
	}
	if c.kindByName {
		kind = workKind(string(c.decoded(c.span(fieldName))))
	}
	track, err := c.track()
	r.Place(kind, track)
	return err
}

// measure gives r the duration and the ids of the current event, which is a complete one.
func (c *collector) measure(r *trace.Record) {
	var ok bool
	if r.Dur, ok = c.Nanoseconds(c.span(fieldDur)); !ok {
		r.Dur = -1 // nan, nothing, or a negative number that wrapped around: all suspect
	}
	if c.role != unplaced {
		r.SetExternalID(c.Int(c.span(argExternalID)))
	}
	if c.hasCorrelation() {
		r.Correlation = c.Int(c.span(argCorrelation))
	}
	if c.widened && r.Dur >= 0 && bytes.ContainsAny(c.text(fieldTs), ".,") {
		r.Start, r.Dur = r.Start+1, max(r.Dur-2, 0)
	}
}

func (c *collector) addUnread() {
	start, _ := c.Nanoseconds(c.span(fieldTs))
	dur, _ := c.Nanoseconds(c.span(fieldDur))
	switch {
	case c.role == asyncBegin:
		c.part.async.begins++
		c.part.async.time -= start
	case c.role == asyncEnd:
		c.part.async.ends++
		c.part.async.time += start
	case dur > 0:
		c.part.withoutPhase.Events++
		c.part.withoutPhase.Time += dur
	}
}

// count counts records against the limits.
func (c *collector) count(records int) error {
	c.batch += records
	if c.batch < batchSize {
		return nil
	}
	all := c.events.Add(int64(c.batch))
	c.batch = 0
	c.part.Spill()
	return c.trace.CheckEvents(int(all))
}
