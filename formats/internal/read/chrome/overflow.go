package chrome

import (
	"io"

	"github.com/aftertrace/aftertrace/formats/internal/read/jsonscan"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// When memory runs out, the scan goes on and only counts events, so that the error can say how much
// memory the trace needs. The first part of a trace cannot tell that, because its sections differ
// too much in records per byte.

// An overflow is the state of a reading when its memory ran out.
type overflow struct {
	err    *trace.LimitError
	events int64 // records held
	// besides is the cost of the records that are not counted as events, and others that of all
	// that cannot spill.
	besides, others int64
}

// Counting stops at countFor times the events that fitted. The need is then extrapolated from the share
// of the input that was read.
const countFor = 16

// startCounting switches to counting if err says that memory has run out. It returns any other
// error.
func (c *collector) startCounting(err error) error {
	exceeded := trace.OutOfMemory(err)
	if exceeded == nil {
		return err
	}
	events, budget := c.events.Load()+int64(c.batch), c.trace.Budget
	c.overflow.CompareAndSwap(nil, &overflow{
		err: exceeded, events: events, others: budget.Others(),
		besides: max(budget.Spillable()-events*trace.EventCost, 0),
	})
	c.counting = true
	return nil
}

func (c *collector) countOnly() error {
	if c.role == pythonFrame && c.isModule() {
		c.modules.Add(1)
	}
	if !c.isRecord() {
		return nil
	}
	if c.role == launch || c.kind == trace.Annotation {
		c.countForSummary(jsonscan.Text(c.text(fieldName)), c.kind)
	}
	c.batch++
	if c.batch < batchSize {
		return nil
	}
	c.batch = 0
	o := c.overflow.Load()
	if c.events.Add(batchSize)/countFor > max(o.events, o.err.Limit/trace.EventCost) {
		return o.err
	}
	return nil
}

func (r *reading) countForSummary(name string, kind trace.Kind) {
	cost := trace.SummaryCost(name, kind == trace.Annotation)
	r.summarySpillable.Add(cost.Spillable)
	r.summaryOthers.Add(cost.Others)
}

// summaryBytes returns what the summary would keep for the events that were held or counted: the
// part that can spill, and the rest. It can be called only once.
func (c *collector) summaryBytes() (spillable, others float64) {
	for _, list := range []*trace.List{&c.part.Operators, &c.part.Launches} {
		for _, r := range list.All() {
			if r.Kind() == trace.Annotation || r.Kind() == trace.Launch {
				c.countForSummary(c.trace.Names[r.Name], r.Kind())
			}
		}
	}
	modules := c.modules.Load() + int64(c.part.Modules.Len())
	return float64(c.summarySpillable.Load() + modules*trace.AnnotationCost), float64(c.summaryOthers.Load())
}

// refusal returns the error of a read that ran out of memory, with an estimate of the need. It
// returns nil if memory sufficed. stopped is the error that ended the scan early, if that was a
// lack of memory.
func (c *collector) refusal(stopped *trace.LimitError, opts Options) *trace.LimitError {
	if o := c.overflow.Load(); o != nil {
		spillable, others := c.countedBytes(o)
		nesting, share := c.nestingBytes(c.events.Load()), c.share(opts.File)
		o.err.Estimate(c.need(spillable/share, others/share, nesting/share))
		return o.err
	}
	if stopped != nil {
		// One event or value is too large. It needs at most the largest windows that the limits
		// allow, or windows that hold the whole file.
		windows := jsonscan.MostReserved(c.trace.Limits) * int64(max(opts.workers(c.trace.Limits), 1))
		if opts.File != nil {
			windows = min(windows, 3*opts.File.Size())
		}
		stopped.Estimate(float64(stopped.Used + max(windows, stopped.Used)))
	}
	return stopped
}

// need returns a memory limit that would do. Deep nesting is met only after the reading, when
// records can no longer spill to make room for it.
func (r *reading) need(spillable, others, nesting float64) float64 {
	if nesting > 0 {
		return spillable + others + nesting
	}
	return r.trace.Budget.Need(spillable, others)
}

// countedBytes returns the memory that everything scanned so far would take: the part that can
// spill, and the rest.
func (c *collector) countedBytes(o *overflow) (spillable, others float64) {
	events := float64(c.events.Load() + batchSize)
	// A handful of events is too small a sample to scale from.
	const handful = 64
	growth := events / float64(max(o.events, handful))
	others = float64(o.others)
	if o.others > o.err.Used/2 {
		others *= growth // Names or shapes took most of the memory, so assume that they grow too.
	}
	spillable = (events+float64(c.modules.Load()))*trace.EventCost + float64(o.besides)
	moreSpillable, moreOthers := c.summaryBytes()
	return spillable + moreSpillable, others + moreOthers
}

// nestingBytes returns the memory that the table would take to nest this many records, if they nest
// as deeply as those that are held.
func (c *collector) nestingBytes(records int64) float64 {
	// The record at which the memory ran out is on track 0, even if that track could not be made.
	levels, tracks := 0, max(len(c.trace.Tracks), 1)
	for _, list := range []*trace.List{&c.part.Operators, &c.part.Launches, &c.part.Unplaced} {
		for _, refs := range list.ByTrack(tracks, func(*trace.Record) bool { return true }) {
			levels += max(deepest(list, refs)-trace.FreeLevels, 0)
		}
	}
	held := max(c.part.Len()-trace.FreeLevels, 1)
	return float64(levels) * trace.LevelCost * float64(records) / float64(held)
}

// deepest returns how deeply the sorted records of one track nest. It overwrites refs, since there
// is no memory to spare.
func deepest(list *trace.List, refs []trace.Ref) (depth int) {
	open := refs[:0]
	for _, ref := range refs {
		r := list.At(ref)
		for len(open) > 0 && !list.At(open[len(open)-1]).Encloses(r) {
			open = open[:len(open)-1]
		}
		open = append(open, ref)
		depth = max(depth, len(open))
	}
	return depth
}

// share returns how much of file has been scanned, or 1 if that is not known.
func (c *collector) share(file *io.SectionReader) float64 {
	if file == nil {
		return 1
	}
	return min(float64(max(c.Offset()+c.Buffered(), c.scanned.Load(), 1))/float64(file.Size()), 1)
}
