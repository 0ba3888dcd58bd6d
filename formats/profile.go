package formats

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/layers"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/tally"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/finding"
	"github.com/aftertrace/aftertrace/internal/panics"
	"github.com/aftertrace/aftertrace/internal/producer/naming"
)

// A Profile is a trace that has been read. It holds the trace's events, in memory or in a scratch
// file, until it is garbage collected. So let go of it when done.
type Profile struct {
	Table  *Table
	Origin Origin

	// trace is nil if there are no numbers. A method that uses its records must keep it alive to the
	// end, since a record does not keep the scratch file mapped.
	trace *trace.Trace
	// timeline builds the timeline when it is first called. It returns nil if there are no numbers.
	timeline func() *timeline.Timeline
	// layers finds the layers when it is first called. It needs a timeline.
	layers func() *layers.Map

	unowned    int64
	cores      int
	compressed bool
	err        error // why there are none
}

// Exceeded returns the name of the field of Limits that kept the trace from giving numbers, such as
// "Memory", or "" if none did. need estimates the value that would do, and is 0 if that is not known.
func (p *Profile) Exceeded() (limit string, need int64) {
	exceeded, ok := errors.AsType[*trace.LimitError](p.err)
	if !ok {
		return "", 0
	}
	return string(exceeded.Field), exceeded.Need
}

// NeedsMemory reports whether the trace gave no numbers only because of Limits.Memory.
func (p *Profile) NeedsMemory() bool {
	limit, _ := p.Exceeded()
	return limit == string(trace.MemoryLimit)
}

// TableByShape returns the table with a row for each name and the shapes of its inputs, as PyTorch's
// key_averages(group_by_input_shape=True) has. The trace holds shapes only if it was made with record_shapes.
func (p *Profile) TableByShape() (*Table, error) {
	defer runtime.KeepAlive(p)
	table := *p.Table
	table.Findings, table.Rows = slices.Clone(table.Findings), []Row{}
	if p.trace == nil {
		return &table, nil
	}
	result, err := tally.RowsByShape(p.trace, p.cores)
	if err != nil {
		return nil, fmt.Errorf("group the table by shape: %w", err)
	}
	for i := range result.Rows {
		result.Rows[i].Shapes = cmp.Or(result.Rows[i].Shapes, noShapes)
	}
	table.fill(result.Rows, hasMemory(p.trace))
	return &table, nil
}

func hasMemory(t *trace.Trace) bool { return t.Header.ProfileMemory || t.Memory.Len() > 0 }

func (r reading) profile(name naming.Name, opts Options) (*Profile, error) {
	t := r.trace
	defer runtime.KeepAlive(t)
	table := &Table{Schema: 1, Format: t.Format, DeviceType: t.Header.DeviceType, Findings: []Finding{}, Rows: []Row{}}
	p := &Profile{Table: table, Origin: origin(t, name), cores: opts.cores(), compressed: r.compressed, err: r.err}
	p.timeline = sync.OnceValue(func() *timeline.Timeline {
		if p.trace == nil {
			return nil
		}
		return timeline.New(p.trace, p.cores)
	})
	p.layers = sync.OnceValue(func() *layers.Map { return layers.Find(p.timeline()) })
	reason, err := r.unreadable(p.Origin.Producer)
	if err != nil {
		return nil, err
	}
	if reason != nil {
		table.Findings = append(table.Findings, *reason)
		return p, nil
	}
	result, findings, err := r.count(name.Role, p.cores)
	if exceeded := trace.OutOfMemory(err); exceeded != nil {
		t.Discard()
		table.Findings, p.err = append(table.Findings, limitFinding(exceeded)), exceeded
		return p, nil
	}
	if err != nil {
		t.Discard()
		return nil, err
	}
	table.Findings = append(table.Findings, findings...)
	table.fill(result.Rows, hasMemory(t))
	p.trace, p.unowned = t, result.Unowned
	return p, nil
}

// count builds the rows of a readable trace, and checks it meanwhile.
func (r reading) count(role string, cores int) (tally.Result, []Finding, error) {
	t, cut := r.trace, errors.Is(r.err, trace.ErrCut)
	var result tally.Result
	var checked []Finding
	err := panics.Call(func() (err error) {
		tally.Relink(t)
		panics.Together(2,
			func() { result, err = tally.Rows(t, cores) },
			func() { checked = check(t, role, cut) })
		if err != nil {
			return err
		}
		// The summary can then use the memory of the table's indexes, which is quicker than taking
		// more from the system.
		const worthCollecting = 1 << 20 // events
		if t.Len() > worthCollecting {
			runtime.GC()
		}
		return t.Settle(summaryCost(t, result.Rows))
	})
	if err != nil {
		return result, nil, err
	}
	checked = slices.Concat(t.Findings, checkGaps(t, result.Orphans), checked)

	var findings []Finding
	if cut {
		findings = append(findings, truncatedFinding(t))
	}
	if t.Damage.Kind != "" {
		findings = append(findings, invalidJSONFinding(t, r.compressed, !cut && !lacksEvents(checked)))
	}
	return result, append(findings, checked...), nil
}

func lacksEvents(findings []Finding) bool {
	return finding.Has(findings, finding.MissingEvents) || finding.Has(findings, finding.MissingKernels) ||
		finding.Has(findings, finding.UnreadEvents)
}

// unreadable returns the finding that says why the trace gives no numbers, or nil if it gives some.
// It returns an error only if the trace is not to blame, as when reading failed.
func (r reading) unreadable(producerName string) (*Finding, error) {
	switch {
	case errors.Is(r.err, trace.ErrCut), r.err == nil && r.hasEvents():
		return nil, nil
	case r.err != nil:
		if f, ok := refusal(r.err, r.format); ok {
			return &f, nil
		}
		return nil, r.err
	}
	what := cmp.Or(r.format.Empty, "The trace has no timed events")
	return new(emptyFinding(what, strings.HasPrefix(producerName, "rocprof"))), nil
}

// hasEvents reports whether the trace has timed events, whether or not the table counts them.
func (r reading) hasEvents() bool {
	return r.events > 0 || len(r.trace.Uncounted) > 0 || len(r.trace.Unread()) > 0
}
