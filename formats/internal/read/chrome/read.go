package chrome

import (
	"cmp"
	"errors"
	"io"
	"sync/atomic"

	"github.com/aftertrace/aftertrace/formats/internal/read/jsonscan"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// Options tune a scan. None of them changes its result.
type Options struct {
	// File, if set, holds the same bytes as the stream, and lets Cores goroutines share the work.
	File  *io.SectionReader
	Cores int

	window, segment int
	noShapes        bool
}

func (o Options) newParser(in io.Reader, limits trace.Limits) *parser {
	limits = limits.OrDefaults()
	s := jsonscan.New(in, cmp.Or(o.window, jsonscan.DefaultWindow), limits)
	if o.noShapes {
		return newParser(s, nil, limits.Depth)
	}
	return newParser(s, &shapes{limits: limits}, limits.Depth)
}

// A reading is the state that all cores share while they scan one trace.
type reading struct {
	trace  *trace.Trace
	tags   tags
	arrows trace.List // of the whole file, once it is read

	events   atomic.Int64 // records, counted in batches
	scanned  atomic.Int64 // bytes, counted in segments
	overflow atomic.Pointer[overflow]
	// These are counted only after an overflow: the frames of modules, and the two parts of the
	// events' trace.SummaryCost.
	modules, summarySpillable, summaryOthers atomic.Int64

	needsPruning bool // a wrong guess of where an event starts has added names or tracks to the trace
}

// Read adds the events of in to t. After trace.ErrCut, t holds the whole events before the cut.
func Read(in io.Reader, t *trace.Trace, opts Options) error {
	r := &reading{trace: t}
	c := newCollector(opts.newParser(in, t.Limits), r)
	defer c.Release()
	err := c.document(
		func(key string) error { return readHeader(c.Scanner, key, &t.Header) },
		func() error { return c.collectAll(opts) })
	if err != nil && !errors.Is(err, trace.ErrCut) && trace.OutOfMemory(err) == nil {
		return err
	}
	if refusal := c.refusal(trace.OutOfMemory(err), opts); refusal != nil {
		return refusal
	}
	return cmp.Or(c.finish(), err)
}

// finish hands the events of the whole file to the trace.
func (c *collector) finish() error {
	t := c.trace
	t.Events, t.Damage = c.part.Events, c.Damage
	t.Header.DeviceType, t.Header.AsKinetoWrote = c.part.deviceType, c.asKinetoWrote
	t.MayHaveHoles, t.BrokenPlaces = c.splices.punctuation > 0, c.splices.broken
	if c.splices.hybrids > 0 {
		t.Splice = c.splices.firstHybrid
	}
	err := t.CheckEvents(t.Len())
	if exceeded := trace.OutOfMemory(err); exceeded != nil {
		spillable, others := c.summaryBytes()
		spillable, others = spillable+float64(t.Budget.Spillable()), others+float64(t.Budget.Others())
		exceeded.Estimate(c.need(spillable, others, c.nestingBytes(int64(t.Len()))))
	}
	if err != nil {
		return err
	}
	c.arrows.Join(&c.part.arrows)
	if c.needsPruning && c.arrows.Len() == 0 { // pruning would renumber the tracks under them
		t.Prune()
	}
	c.part.apply(t)
	c.part.noteUnread(t)
	c.interpret()
	if t.Header.KinetoIDs {
		return separateProcesses(t, c.part.arrivals)
	}
	return nil
}

// document walks a whole trace. It calls header to consume the value of each
// top-level key, and events at the first element of a non-empty array of events.
func (p *parser) document(header func(key string) error, events func() error) error {
	array := func() error {
		if more, err := p.open(); err != nil || !more {
			return err
		}
		return events()
	}
	c, err := p.Next()
	found := c == '['
	switch {
	case err != nil:
	case c == '[':
		err = array()
	case c == '{':
		err = p.Members(func(key string) error {
			c, err := p.Next()
			if err != nil {
				return err
			}
			if key != "traceEvents" || c != '[' {
				return header(key)
			}
			found = true
			return array()
		})
	}
	if err == nil {
		err = p.Finish(`"ph"`)
	}
	if err == nil && !found {
		return trace.ErrNotTrace
	}
	if whole(err) == nil {
		return cmp.Or(p.splices.verdict(), err)
	}
	return err
}

// Check reads in without keeping anything. It returns trace.ErrCut if the trace is not whole.
func Check(in io.Reader, limits trace.Limits) error {
	p := Options{}.newParser(in, limits)
	return p.visit(func() error { return nil })
}

// visit calls f for each event of the document, and skips the rest.
func (p *parser) visit(f func() error) error {
	return p.document(
		func(string) error { return p.Skip(jsonscan.Context{}) },
		func() error {
			_, err := p.each(all, f)
			return err
		})
}
