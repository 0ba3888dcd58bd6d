package layers

import (
	"strings"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/formats/summary"
)

// mayBeLayerClass reports whether a class of nn.Module is named as the blocks of models are,
// such as LlamaDecoderLayer, TransformerBlock or Bottleneck.
func mayBeLayerClass(class string) bool {
	class = strings.TrimRight(class, "0123456789V")
	for _, ending := range []string{"Layer", "Block", "Bottleneck"} {
		if strings.HasSuffix(class, ending) {
			return true
		}
	}
	return false
}

// moduleMarker marks the work inside each frame of a layer. These are the outermost frames of
// classes that may be layers, except for classes that hold a whole stack of layers.
func moduleMarker(l *timeline.Timeline) marker {
	if l.Modules.Len() == 0 {
		return marker{}
	}
	isCandidate := make([]bool, len(l.Names))
	for i, name := range l.Names {
		isCandidate[i] = mayBeLayerClass(name)
	}
	threads := l.Modules.ByTrack(len(l.Tracks), func(r *trace.Record) bool { return isCandidate[r.Name] })
	isStack := stackClasses(l, threads)

	var ranges []timeline.Range
	for _, frames := range threads {
		var outer *trace.Record
		for _, ref := range frames {
			r := l.Modules.At(ref)
			if isStack[r.Name] || outer != nil && r.Start < outer.End() {
				continue
			}
			outer = r
			ranges = arena.Append(l.Arena, ranges, rangeOf(r, int32(len(ranges))))
		}
	}
	return marker{source: summary.FromModules, markOf: markInRanges(l, ranges)}
}

func rangeOf(r *trace.Record, value int32) timeline.Range {
	return timeline.Range{Start: r.Start, End: r.End(), Lane: r.Track(), Value: value}
}

// stackClasses returns the classes that call one other class twice in a row, as Megatron's
// TransformerBlock does with TransformerLayer. Each thread's frames are in order of start.
func stackClasses(l *timeline.Timeline, threads [][]trace.Ref) map[uint32]bool {
	type openFrame struct{ frame, lastChild *trace.Record }
	isStack := map[uint32]bool{}
	for _, frames := range threads {
		var open []openFrame
		for _, ref := range frames {
			r := l.Modules.At(ref)
			for len(open) > 0 && open[len(open)-1].frame.End() <= r.Start {
				open = open[:len(open)-1]
			}
			if len(open) > 0 {
				parent := &open[len(open)-1]
				if parent.lastChild != nil && parent.lastChild.Name == r.Name {
					isStack[parent.frame.Name] = true
				}
				parent.lastChild = r
			}
			open = append(open, openFrame{frame: r})
		}
	}
	return isStack
}
