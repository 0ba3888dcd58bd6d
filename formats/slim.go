package formats

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/tally"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/excerpt"
	"github.com/aftertrace/aftertrace/formats/internal/read"
	"github.com/aftertrace/aftertrace/formats/internal/read/chrome"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/producer/steps"
)

// SlimOptions choose what Slim keeps. The zero value keeps all but the Python frames.
// An event is kept if it starts within both the steps and the range of time.
type SlimOptions struct {
	Limits Limits
	// Scratch and Share are as in Options.
	Scratch string
	Share   MemoryShare
	// Steps is a range such as "3", "2-5" or "2-", counted from 0 in order of start.
	// Device work goes with the step that launched it, whenever it ran.
	Steps string
	// From and To are measured from the trace's first event. A To of 0 means no end.
	From, To time.Duration
	// Findings, if set, receives the findings about parts of the source that could not be read.
	// The copy lacks those parts, so reading the copy would not show these findings.
	Findings *[]Finding
	// BaseTime, if set, receives the Unix time in nanoseconds at which the copy's clock reads 0, or
	// 0 if the trace states none. It is set before anything is written.
	BaseTime *int64
}

// Validate reports a range of steps or of time that is malformed.
func (o SlimOptions) Validate() error {
	_, err := excerpt.New(o.Steps, o.From, o.To)
	return err
}

func (o SlimOptions) forReader() read.Options {
	return Options{Limits: o.Limits, Scratch: o.Scratch, Share: o.Share}.forReader()
}

// An UnreadableError says that a trace gives no numbers, so that there is nothing to copy.
type UnreadableError struct {
	Finding     Finding
	needsMemory bool
}

// NeedsMemory reports whether the trace gave no numbers only because of Limits.Memory.
func (e *UnreadableError) NeedsMemory() bool { return e.needsMemory }

func (e *UnreadableError) Error() string { return e.Finding.Code + ": " + e.Finding.Message }

// ErrTruncated says that a trace is cut short. Its copy is valid all the same, and holds its whole events.
var ErrTruncated = errors.New("the trace is cut short, and the copy holds only its whole events")

// Slim writes a copy of a trace for Perfetto: strictly valid JSON in the Trace
// Event Format, without Python frames. A Chrome trace keeps its header and its
// events' arguments, and is streamed in a few passes. Other formats keep the events
// that their table counts. They take as much memory as Read. So does a choice of steps
// in a trace that has no launches, or whose steps are a program's own numbered ranges.
//
// Nothing is written if the error is an *UnreadableError, or is about opts.
func Slim(ctx context.Context, dst io.Writer, src *io.SectionReader, opts SlimOptions) error {
	filter, err := excerpt.New(opts.Steps, opts.From, opts.To)
	if err != nil {
		return err
	}
	how := opts.forReader()
	how.Slimmer = &chrome.Slimmer{Filter: filter}
	r := newReading(read.Load(ctx, src, how))
	if !r.format.Streamed {
		return r.export(dst, filter, opts)
	}
	return r.slim(opts, func() error {
		if filter.BySteps() {
			l, err := r.timelineOfSurvey(ctx, src, how)
			if err != nil {
				return err
			}
			defer l.Discard()
			if err := filter.ChooseSteps(l); err != nil {
				return err
			}
		}
		return read.CopySlim(ctx, dst, src, how)
	})
}

// timelineOfSurvey returns a timeline with the steps of a trace that was surveyed. The annotations
// that the survey kept are enough as a rule. For other steps the trace is read again, and held.
func (r reading) timelineOfSurvey(
	ctx context.Context, src *io.SectionReader, how read.Options,
) (*timeline.Timeline, error) {
	l := timeline.New(r.trace, 1)
	if how.Slimmer.HostTellsSteps() && !steps.MayBeOutranked(l.Passes) {
		return l, nil
	}
	how.Slimmer = nil
	held := newReading(read.Load(ctx, src, how))
	if err := held.checkReadable(); err != nil {
		return nil, err
	}
	tally.Relink(held.trace)
	return timeline.New(held.trace, how.Cores), nil
}

// SlimFolder is Slim for a workload folder of ROCm Compute Profiler, given its files by their path in the folder.
func SlimFolder(ctx context.Context, dst io.Writer, files map[string]*io.SectionReader, opts SlimOptions) error {
	filter, err := excerpt.New(opts.Steps, opts.From, opts.To)
	if err != nil {
		return err
	}
	return newReading(read.LoadFolder(ctx, files, opts.forReader())).export(dst, filter, opts)
}

// export writes the slim copy of a trace whose events are held.
func (r reading) export(dst io.Writer, filter *excerpt.Filter, opts SlimOptions) error {
	return r.slim(opts, func() error {
		if opts.Findings != nil {
			*opts.Findings = slices.Concat(r.trace.Findings, checkUnread(r.trace))
		}
		tally.Relink(r.trace)
		if filter.BySteps() {
			if err := filter.ChooseSteps(timeline.New(r.trace, 1)); err != nil {
				return err
			}
		}
		return chrome.Write(dst, r.trace, filter)
	})
}

// checkReadable returns an *UnreadableError if the trace gives no numbers.
func (r reading) checkReadable() error {
	reason, err := r.unreadable(r.format.Producer)
	if err != nil {
		return err
	}
	if reason != nil {
		limit, exceeded := errors.AsType[*trace.LimitError](r.err)
		return &UnreadableError{Finding: *reason, needsMemory: exceeded && limit.Field == trace.MemoryLimit}
	}
	return nil
}

// slim calls write if the trace is readable.
func (r reading) slim(opts SlimOptions, write func() error) error {
	defer r.trace.Discard()
	if err := r.checkReadable(); err != nil {
		return err
	}
	if opts.BaseTime != nil {
		*opts.BaseTime = r.trace.Header.BaseTime
	}
	if err := write(); err != nil {
		return err
	}
	if errors.Is(r.err, trace.ErrCut) {
		return ErrTruncated
	}
	return nil
}
