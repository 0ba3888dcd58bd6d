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
	kinds, kindOfStep := numberKinds(measured)
	parts := make([]kernelPart, len(k.rows)*len(kinds)) // by row, and then by kind
	partOf := func(w timeline.Work) *kernelPart {
		return &parts[int(k.position(w.Ref, w.Record))*len(kinds)+kindOfStep[w.Step]]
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
		for j, part := range parts[i*len(kinds):][:len(kinds)] {
			if part.Calls == 0 {
				continue
			}
			times := describeIn(l.Arena, part.durations)
			part.Kind, part.Total, part.Median = string(kinds[j]), times.Total, times.Median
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

// numberKinds returns the kinds that the steps have, and the position of each step's among them.
func numberKinds(measured []measuredStep) (kinds []steps.Kind, ofStep []int) {
	for _, step := range measured {
		if !slices.Contains(kinds, step.Kind) {
			kinds = append(kinds, step.Kind)
		}
		ofStep = append(ofStep, slices.Index(kinds, step.Kind))
	}
	return kinds, ofStep
}
