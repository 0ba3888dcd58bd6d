package layers

import (
	"regexp"
	"strconv"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/annotations"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/summary"
)

// layerLabel matches labels such as "layer 3", "model.layers.3.mlp", "DecoderLayer_3" and
// "transformer.h.3".
var layerLabel = regexp.MustCompile(`(?i)(?:(?:layer|block)s?[ _./#:=\[(-]*|(?:^|\.)h\.)(\d{1,4})(?:\D|$)`)

// labelNumbers reads the number of a layer from each name of a trace, when it is first asked.
type labelNumbers struct {
	names   []string
	numbers []int32
	isRead  []bool
}

func newLabelNumbers(names []string) *labelNumbers {
	return &labelNumbers{names, make([]int32, len(names)), make([]bool, len(names))}
}

// of returns the number of the layer that a name labels, or None.
func (n *labelNumbers) of(name uint32) int32 {
	if !n.isRead[name] {
		n.numbers[name], n.isRead[name] = None, true
		if match := layerLabel.FindStringSubmatch(n.names[name]); match != nil {
			number, _ := strconv.ParseInt(match[1], 10, 32) // It has at most four digits.
			n.numbers[name] = int32(number)
		}
	}
	return n.numbers[name]
}

// kernelLabelMarker marks work by the module that the kernel itself names.
func kernelLabelMarker(l *timeline.Timeline) marker {
	numbers := newLabelNumbers(l.Names)
	markOf := func(w timeline.Work) int32 {
		if module := l.NodeOf(w.Ref).Module; module != 0 {
			return numbers.of(module - 1)
		}
		return None
	}
	for ref := range l.Device.All() {
		if l.NodeOf(ref).Module != 0 {
			return marker{source: summary.FromLabels, markOf: markOf, isNumbered: true}
		}
	}
	return marker{}
}

// annotationMarker marks the work that is launched inside an annotation with a layer's number.
func annotationMarker(l *timeline.Timeline) marker {
	numbers := newLabelNumbers(l.Names)
	var ranges []timeline.Range
	for r := range annotations.All(l) {
		if number := numbers.of(r.Name); number != None {
			ranges = arena.Append(l.Arena, ranges, rangeOf(r, number))
		}
	}
	return marker{source: summary.FromLabels, markOf: markInRanges(l, ranges), isNumbered: true}
}
