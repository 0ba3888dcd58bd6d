package layers

import (
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/layers/sequence"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/summary"
	"github.com/aftertrace/aftertrace/internal/combine/ledger"
	"github.com/aftertrace/aftertrace/internal/ordered"
)

// A Describer gives the name and the category under which a summary lists some work.
type Describer func(timeline.Work) (name, category string)

// Measure returns the layers of each kind of step. isWhole reports whether the profile holds all
// of a step. The others are left out, unless there are no whole ones.
func (m *Map) Measure(isWhole func(step int32) bool, describe Describer) []summary.Layers {
	measured := []summary.Layers{}
	for _, model := range m.models {
		lists := slices.DeleteFunc(slices.Clone(model.lists), func(list *workList) bool {
			return list.step != timeline.Outside && !isWhole(list.step)
		})
		if len(lists) == 0 {
			lists = model.lists
		}
		meter := &meter{timeline: m.timeline, describe: describe}
		measured = append(measured, meter.measure(lists))
	}
	return measured
}

// A meter adds up the steps of one kind.
type meter struct {
	timeline *timeline.Timeline
	describe Describer

	sum        summary.Layers // with sums in place of means
	categories ordered.Map[string, summary.LayerCategory]
	// categoryOf has each category's times by the name of a kernel, once that name has been met.
	categoryOf [][]int64
	sequences  ordered.Map[uint64, layerSequence] // by hash
}

// A layerSequence adds up the layers that run the same kernels in the same order.
type layerSequence struct {
	example   []int32 // positions in the timeline
	calls     int64
	durations []int64
}

func (m *meter) measure(lists []*workList) summary.Layers {
	example := lists[len(lists)/2]
	first := example.passes[0]
	m.categoryOf = make([][]int64, len(m.timeline.Names))
	m.sum = summary.Layers{
		Kind:     string(example.kind),
		Count:    first.Layers(),
		Source:   example.source,
		PerPass:  example.step == timeline.Outside,
		First:    first.first,
		Device:   make([]int64, first.Layers()),
		Variants: variants(example.sequence.kernels, first.Pass),
	}
	for _, list := range joinEqual(m.timeline.Arena, lists) {
		m.add(list)
	}
	m.sum.Categories, m.sum.Kernels = m.categories.Values(), m.typicalLayer()
	return ledger.MeanLayers(m.sum)
}

// A joinedList stands for several lists with the same kernels and passes. Its durations are sums.
type joinedList struct {
	workList
	count int64
}

// joinEqual adds up the lists that differ only in their durations, as most steps do.
func joinEqual(a *arena.Arena, lists []*workList) (joined []*joinedList) {
	latest := map[*distinctSequence]*joinedList{}
	samePass := func(p, q pass) bool { return slices.Equal(p.Pass, q.Pass) }
	for _, list := range lists {
		j := latest[list.sequence]
		if j == nil || !slices.EqualFunc(j.passes, list.passes, samePass) {
			j = &joinedList{workList: *list}
			latest[list.sequence], joined = j, append(joined, j)
		} else {
			if j.count == 1 { // The durations are still those of the Map.
				j.durations = arena.AppendAll(a, nil, j.durations)
			}
			arena.TouchAll(a, list.durations)
			for i, ns := range list.durations {
				j.durations[i] += ns
			}
		}
		j.count++
	}
	return joined
}

func (m *meter) add(list *joinedList) {
	kernels, passes := list.sequence.kernels, list.passes
	opening := kernels[:passes[0].start()]
	end, stop := 0, len(kernels) // of the pass before, and of all work that counts
	if m.sum.PerPass && len(passes) > 2 {
		// A program does other things before and after its loop, and its first pass may wait for
		// other ranks. So that pass is left out, and only as much work counts around the others
		// as lies between two passes.
		between := kernels[passes[0].end():passes[1].start()]
		after := len(between) - commonSuffix(opening, between)
		end, stop = passes[0].end()+after, min(stop, passes[len(passes)-1].end()+after)
		passes = passes[1:]
	}
	for _, p := range passes {
		// Work between two passes comes before the second as far as it repeats the list's opening.
		split := p.start() - commonSuffix(opening, kernels[end:p.start()])
		m.sum.After += list.time(end, split)
		m.sum.Before += list.time(split, p.start())
		for i := range p.Layers() {
			m.addLayer(list, i, p.Pass[i], p.Pass[i+1])
		}
		end = p.end()
	}
	m.sum.After += list.time(end, stop)
	if m.sum.PerPass {
		m.sum.Steps += list.count * int64(len(passes))
	} else {
		m.sum.Steps += list.count
	}
}

func commonSuffix(a, b []sequence.Kernel) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

func (m *meter) addLayer(list *joinedList, layer, from, to int) {
	kernels, durations := list.sequence.kernels[from:to], list.durations[from:to]
	arena.TouchAll(m.timeline.Arena, durations)
	same := m.sequences.At(hashOf(kernels) + uint64(len(kernels)))
	if same.calls == 0 {
		same.example, same.durations = list.positions[from:to], make([]int64, len(kernels))
	}
	same.calls += list.count
	for i, ns := range durations {
		name := kernels[i].Name
		if m.categoryOf[name] == nil {
			m.categoryOf[name] = m.timesOfCategory(list.positions[from+i])
		}
		m.categoryOf[name][layer] += ns
		m.sum.Device[layer] += ns
		if i < len(same.durations) { // Only a collision of hashes could make this false.
			same.durations[i] += ns
		}
	}
}

// timesOfCategory returns the time in each layer of the category of the work at a position.
func (m *meter) timesOfCategory(position int32) []int64 {
	_, name := m.describe(m.timeline.At(int(position)))
	c := m.categories.At(name)
	if c.Device == nil {
		c.Name, c.Device = name, make([]int64, m.sum.Count)
	}
	return c.Device
}

// typicalLayer returns the sequence that the most layers run.
func (m *meter) typicalLayer() []summary.LayerKernel {
	var typical layerSequence
	for _, s := range m.sequences.Values() {
		if s.calls >= typical.calls { // The later one wins a tie, since the first layer is often special.
			typical = s
		}
	}
	kernels := make([]summary.LayerKernel, len(typical.example))
	for i, position := range typical.example {
		kernels[i].Name, kernels[i].Category = m.describe(m.timeline.At(int(position)))
		kernels[i].Device = typical.durations[i] / typical.calls
	}
	return kernels
}

// variants numbers the kinds of layer in a pass. It goes by the attention kernels and the presence
// of experts only, because a layer with larger matrices often gets other kernels for its products.
func variants(kernels []sequence.Kernel, p sequence.Pass) []int {
	type variant struct {
		attention  uint64
		hasExperts bool
	}
	numbers := map[variant]int{}
	list := make([]int, p.Layers())
	for i := range list {
		layer := p.Layer(kernels, i)
		attention := slices.DeleteFunc(slices.Clone(layer), func(k sequence.Kernel) bool {
			return k.Role != sequence.Attention
		})
		v := variant{hashOf(attention), sequence.Count(layer, sequence.Experts) > 0}
		if _, isKnown := numbers[v]; !isKnown {
			numbers[v] = len(numbers)
		}
		list[i] = numbers[v]
	}
	return list
}
