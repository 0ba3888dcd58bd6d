// Package annotations measures the device time under the ranges that a program names itself, with
// record_function, NVTX or ROCTX. The package summarize stores the result with the attribution.
package annotations

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/formats/summary"
	"github.com/aftertrace/aftertrace/internal/combine/ledger"
	"github.com/aftertrace/aftertrace/internal/producer/steps"
)

// libraryRange matches the ranges that PyTorch's emit_nvtx and the vendors' libraries open around
// their own operators and calls.
var libraryRange = regexp.MustCompile(`^\w+::|^\w+Backward\d*$|^record_param_comms$|` +
	`^(cublas|cudnn|nccl|rccl|hip|hsa_|rocblas|miopen)\w*$`)

// HasOnlyRanges reports whether a trace does not tell annotations from operators, as PyTorch's
// profiler does. The vendors' profilers have only ranges, and there every range is an annotation
// unless its name is that of an operator.
func HasOnlyRanges(t *trace.Trace) bool { return t.OwnersByNesting && !t.Header.Kineto }

// All yields the host's annotations in file order, including those that mark steps.
func All(l *timeline.Timeline) iter.Seq[*trace.Record] {
	if HasOnlyRanges(l.Trace) {
		return ownRanges(l)
	}
	return func(yield func(*trace.Record) bool) {
		for _, ref := range l.Annotations {
			if !yield(l.Operators.At(ref)) {
				return
			}
		}
	}
}

// ownRanges yields the ranges that no library opened.
func ownRanges(l *timeline.Timeline) iter.Seq[*trace.Record] {
	return func(yield func(*trace.Record) bool) {
		isOwn := map[uint32]bool{} // by name
		for _, r := range l.Operators.All() {
			if _, isKnown := isOwn[r.Name]; !isKnown {
				isOwn[r.Name] = !libraryRange.MatchString(l.Names[r.Name])
			}
			if (r.Kind() == trace.Annotation || isOwn[r.Name]) && !yield(r) {
				return
			}
		}
	}
}

// Measure returns the device time that was launched inside each annotation that is not a step.
//
// Work counts for all annotations that are open on the thread that launches it. If that thread
// has none open, not even a step, the work counts for those of the other threads of its process.
// That is how a backward pass reaches its annotation: autograd launches it from another thread.
func Measure(l *timeline.Timeline) []summary.Share {
	processOf := processesOf(l.Tracks)
	isStep := stepTest(l)
	calls := map[uint32]int64{} // by name
	var ranges []timeline.Range
	for r := range All(l) {
		annotation := timeline.Range{Start: r.Start, End: r.End(), Lane: r.Track(), Value: stepName}
		if !isStep(r) {
			calls[r.Name]++
			annotation.Value = int32(r.Name)
		}
		ranges = arena.Append(l.Arena, ranges, annotation)
	}
	var sum ledger.Annotations
	if len(calls) == 0 {
		return sum.Sum()
	}

	// On autograd's thread, compiled graphs hold all of the backward pass. They must not hide it
	// from the user's own annotation.
	sets := newOpenSets(func(name int32) bool {
		return name != stepName && strings.HasPrefix(l.Names[name], summary.CompiledGraphAnnotation)
	})
	threads := sets.calendar(l.Arena, ranges)
	processes := sets.calendar(l.Arena, moveToProcesses(l.Arena, ranges, processOf))
	for w := range l.All() {
		track, time, isKnown := l.LaunchSite(w)
		if !isKnown {
			continue
		}
		set := threads.At(track, time)
		if sets.isTransparent(set) {
			set = processes.At(processOf[track], time)
		}
		if set != timeline.Outside {
			sets.addTime(set, w.Self())
		}
	}
	for name, ns := range sets.timeByName() {
		if name != stepName {
			sum.Add(summary.Share{Name: l.Names[name], Calls: calls[uint32(name)], Device: ns})
		}
	}
	return sum.Sum()
}

// moveToProcesses drops the steps from ranges, and puts the others in the lanes of their processes.
func moveToProcesses(a *arena.Arena, ranges []timeline.Range, processOf []uint32) []timeline.Range {
	moved := ranges[:0]
	for piece := range arena.Pieces(a, ranges) {
		for _, r := range piece {
			if r.Value != stepName {
				r.Lane = processOf[r.Lane]
				moved = append(moved, r)
			}
		}
	}
	return moved
}

// stepName stands for the name of every annotation that marks a step.
const stepName = -1

// processesOf numbers the process of each track.
func processesOf(tracks []trace.Track) []uint32 {
	numbers := map[string]uint32{}
	processOf := make([]uint32, len(tracks))
	for i, track := range tracks {
		if _, isKnown := numbers[track.Process]; !isKnown {
			numbers[track.Process] = uint32(len(numbers))
		}
		processOf[i] = numbers[track.Process]
	}
	return processOf
}

// stepTest returns a function that reports whether an annotation marks a step, by a known name
// or as one of the program's own numbered ranges.
func stepTest(l *timeline.Timeline) func(*trace.Record) bool {
	type place struct {
		track uint32
		start int64
	}
	beginsStep := make(map[place]bool, len(l.Passes))
	for _, step := range slices.Concat(l.Passes, l.Steps) {
		beginsStep[place{step.Track, step.Start}] = true
	}
	type nameFacts struct{ isStep, mayBeStep bool }
	byName := map[uint32]nameFacts{}
	return func(r *trace.Record) bool {
		facts, isKnown := byName[r.Name]
		if !isKnown {
			name := l.Names[r.Name]
			_, isParsed := steps.Parse(name)
			_, isNumbered := steps.Pattern(name)
			facts = nameFacts{steps.IsStep(name), isParsed || isNumbered}
			byName[r.Name] = facts
		}
		return facts.isStep || facts.mayBeStep && beginsStep[place{r.Track(), r.Start}]
	}
}
