package summarize

import (
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/summary"
	"github.com/aftertrace/aftertrace/internal/producer/steps"
)

// splitBySteps returns, for each row of the table, its calls in the steps of each kind.
func (k *kernelTable) splitBySteps(l *timeline.Timeline, measured []measuredStep) [][]summary.KernelSteps {
	rows := make([][]summary.KernelSteps, len(k.rows))
	if len(measured) == 0 {
		return rows
	}
	parts := make([][]kernelPart, len(k.rows))
	partOf := func(w timeline.Work) *kernelPart {
		return partOfKind(&parts[k.position(w.Ref, w.Record)], measured[w.Step].Kind)
	}
	for w := range l.All() {
		if w.Step == timeline.Outside {
			continue
		}
		part := partOf(w)
		part.Calls++
		if !measured[w.Step].whole {
			part.CutCalls++
			part.Cut += w.Self()
		}
	}
	// Now that the calls are counted, each list of durations can be made in its full size.
	for w := range l.All() {
		if w.Step == timeline.Outside {
			continue
		}
		part := partOf(w)
		if part.durations == nil {
			part.durations = arena.Make[int64](l.Arena, int(part.Calls))[:0]
		}
		part.durations = append(part.durations, w.Self())
	}
	for i := range rows {
		for _, part := range parts[i] {
			times := describeIn(l.Arena, part.durations)
			part.Total, part.Median = times.Total, times.Median
			rows[i] = append(rows[i], part.KernelSteps)
		}
		slices.SortFunc(rows[i], func(a, b summary.KernelSteps) int {
			return steps.CompareKinds(a.Kind, b.Kind)
		})
	}
	return rows
}

// A kernelPart collects a kernel's calls in the steps of one kind.
type kernelPart struct {
	summary.KernelSteps
	durations []int64
}

// partOfKind returns a kernel's entry for a kind of step, and adds it if there is none.
func partOfKind(parts *[]kernelPart, kind steps.Kind) *kernelPart {
	for i := range *parts {
		if (*parts)[i].Kind == string(kind) {
			return &(*parts)[i]
		}
	}
	*parts = append(*parts, kernelPart{KernelSteps: summary.KernelSteps{Kind: string(kind)}})
	return &(*parts)[len(*parts)-1]
}
