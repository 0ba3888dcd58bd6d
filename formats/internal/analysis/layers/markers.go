package layers

import (
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/layers/sequence"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
)

// A marker reads the layers that a trace states itself.
type marker struct {
	source string
	// markOf returns a number that all work of one call of a layer shares, or None.
	markOf func(timeline.Work) int32
	// isNumbered says that the marks are the layers' own numbers.
	isNumbered bool
}

// newMarkers returns the markers that the trace has, the most reliable first.
func newMarkers(l *timeline.Timeline) []marker {
	all := []marker{moduleMarker(l), kernelLabelMarker(l), annotationMarker(l)}
	return slices.DeleteFunc(all, func(m marker) bool { return m.markOf == nil })
}

// markInRanges returns a markOf for ranges on the host's threads, or nil if there are none.
func markInRanges(l *timeline.Timeline, ranges []timeline.Range) func(timeline.Work) int32 {
	if len(ranges) == 0 {
		return nil
	}
	calendar := timeline.NewCalendar(l.Arena, ranges)
	return func(w timeline.Work) int32 {
		track, time, isKnown := l.LaunchSite(w)
		if !isKnown {
			return None
		}
		return calendar.At(track, time)
	}
}

// passes returns the passes that the marks show in a list. Work without a mark between two
// layers belongs to the earlier one, unless it shows that a new pass begins.
func (m marker) passes(l *timeline.Timeline, list *workList) (passes []pass) {
	kernels := list.sequence.kernels
	var current pass
	previous, end := int32(None), 0 // the last mark, and the position after its work
	markedAttention := 0
	finish := func() {
		if len(current.Pass) >= sequence.FewestLayers {
			passes = append(passes, pass{append(current.Pass, end), current.first})
		}
	}
	for i, position := range list.positions {
		mark := m.markOf(l.At(int(position)))
		if mark == None || kernels[i].Role == sequence.Backward {
			continue
		}
		if m.isNumbered && mark != previous && kernels[i].Role == sequence.Communication {
			continue // Sharded training fetches the weights of a layer during an earlier one.
		}
		switch {
		case previous == None || m.startsPass(previous, mark, kernels[end:i]):
			finish()
			current = pass{Pass: sequence.Pass{i}}
			if m.isNumbered {
				current.first = int(mark)
			}
		case mark != previous:
			current.Pass = append(current.Pass, i)
		}
		previous, end = mark, i+1
		if kernels[i].Role == sequence.Attention {
			markedAttention++
		}
	}
	finish()
	// Marks that miss most of the attention cover only some layers, or only a part of each.
	if 2*markedAttention < sequence.Count(kernels, sequence.Attention) {
		return nil
	}
	return passes
}

func (m marker) startsPass(previous, mark int32, between []sequence.Kernel) bool {
	if !m.isNumbered {
		return mark != previous && sequence.EndsPass(between)
	}
	if mark != previous {
		return mark != previous+1
	}
	// The backward pass begins with the layer that the forward pass ended with.
	return sequence.Count(between, sequence.Backward) > 0
}
