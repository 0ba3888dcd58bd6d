// Package layers ties the device work of a timeline to the layers of the model, and measures them.
//
// Find splits the work into one list for each step and device. It reads the layers of a list from
// module frames or labels if those cover it, and otherwise has the package sequence find them in
// the order of the kernels. Most steps run the same kernels, so each distinct sequence is analysed
// only once. The summary and the event rows both read the resulting Map.
package layers

import (
	"cmp"
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/layers/sequence"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/summary"
	"github.com/aftertrace/aftertrace/internal/ordered"
	"github.com/aftertrace/aftertrace/internal/producer/steps"
)

// None is the layer of work that belongs to no layer.
const None = -1

// mostLayers is more than any model has. A longer repetition is a loop of some other kind.
const mostLayers = 1024

// A Map knows the layers of a timeline. It is safe for concurrent use.
type Map struct {
	timeline *timeline.Timeline
	models   []model
}

// A model is the layers that the steps of one kind run.
type model struct {
	kind steps.Kind
	// lists has the steps that run them. Their passes through other layers, such as those of a
	// draft model, have been removed.
	lists []*workList
}

// A shape tells the passes through different layers apart.
type shape struct{ first, count int }

// A pass is one run through some layers. Its positions are those of a workList.
type pass struct {
	sequence.Pass
	first int // the number of its first layer
}

func (p pass) shape() shape { return shape{p.first, p.Layers()} }

func (p pass) start() int { return p.Pass[0] }

func (p pass) end() int { return p.Pass[p.Layers()] }

// Find finds the layers in each kind of step. If the trace marks no steps, it looks at all its work.
func Find(l *timeline.Timeline) *Map {
	kernels, marks := newKernelReader(l), newMarkers(l)
	var finder sequence.Finder
	var sorter launchSorter
	var byKind ordered.Map[steps.Kind, model]
	for _, list := range splitWork(l) {
		list.read(l, kernels, &sorter)
		list.findPasses(l, marks, &finder)
		if len(list.passes) > 0 {
			m := byKind.At(list.kind)
			m.kind, m.lists = list.kind, append(m.lists, list)
		} else {
			*list = workList{} // Its memory is needed no longer.
		}
	}
	found := &Map{timeline: l, models: byKind.Values()}
	for i := range found.models {
		found.models[i].keepMainPasses(l.Arena)
	}
	slices.SortFunc(found.models, func(a, b model) int {
		return steps.CompareKinds(string(a.kind), string(b.kind))
	})
	return found
}

// Numbers returns the layer of each piece of device work, by its position in the timeline,
// or None. Layers count from 0.
func (m *Map) Numbers() []int32 {
	numbers := arena.Repeat[int32](m.timeline.Arena, None, m.timeline.Len())
	for _, model := range m.models {
		for _, list := range model.lists {
			for _, p := range list.passes {
				for i := range p.Layers() {
					for _, position := range list.positions[p.Pass[i]:p.Pass[i+1]] {
						numbers[position] = int32(p.first + i)
						arena.Touch(m.timeline.Arena, &numbers[position])
					}
				}
			}
		}
	}
	return numbers
}

// findPasses reads the layers from the first source that has any.
func (list *workList) findPasses(l *timeline.Timeline, markers []marker, finder *sequence.Finder) {
	for _, m := range markers {
		if list.passes = m.passes(l, list); len(list.passes) > 0 {
			list.source = m.source
			break
		}
	}
	if len(list.passes) == 0 {
		list.source = summary.FromSequence
		for _, p := range list.sequence.passes(finder, list.step != timeline.Outside) {
			list.passes = append(list.passes, pass{Pass: p})
		}
	}
	list.passes = slices.DeleteFunc(list.passes, func(p pass) bool { return p.Layers() > mostLayers })
}

// keepMainPasses chooses among passes of different shapes. A draft model, a vision encoder and a
// step that lost kernels all give other shapes than the main model does. Of the shapes that hold
// a fair part of the time, the main model is the one whose single pass takes longest.
func (m *model) keepMainPasses(a *arena.Arena) {
	type total struct {
		shape      shape
		passes, ns int64
	}
	var byShape ordered.Map[shape, total]
	var most int64
	for _, list := range m.lists {
		for _, p := range list.passes {
			t := byShape.At(p.shape())
			t.shape = p.shape()
			t.passes++
			arena.TouchAll(a, list.durations[p.start():p.end()])
			t.ns += list.time(p.start(), p.end())
			most = max(most, t.ns)
		}
	}
	const fairPart = 3
	fair := slices.DeleteFunc(byShape.Values(), func(t total) bool { return t.ns < most/fairPart })
	main := slices.MaxFunc(fair, func(a, b total) int {
		return cmp.Compare(a.ns/a.passes, b.ns/b.passes)
	})
	for _, list := range m.lists {
		list.passes = slices.DeleteFunc(list.passes, func(p pass) bool { return p.shape() != main.shape })
	}
	m.lists = slices.DeleteFunc(m.lists, func(list *workList) bool { return len(list.passes) == 0 })
}
