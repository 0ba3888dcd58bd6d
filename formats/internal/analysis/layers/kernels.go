package layers

import (
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/category"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/layers/sequence"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/formats/summary"
)

// A distinctSequence is shared by all steps that run the same kernels in the same order.
type distinctSequence struct {
	kernels    []sequence.Kernel
	found      []sequence.Pass
	isAnalysed bool
}

// passes analyses the sequence when it is first asked.
func (s *distinctSequence) passes(finder *sequence.Finder, isOneStep bool) []sequence.Pass {
	if !s.isAnalysed {
		s.found, s.isAnalysed = finder.Find(s.kernels, isOneStep), true
	}
	return s.found
}

// A kernelReader turns device work into sequences of kernels with their roles.
type kernelReader struct {
	timeline *timeline.Timeline
	byName   []sequence.Kernel // with no role until the name has been met
	// xlaGroups has the first name of each group of XLA's ops, whose names differ in each layer.
	xlaGroups map[string]uint32
	current   []sequence.Kernel
	distinct  map[uint64]*distinctSequence // by hash
}

func newKernelReader(l *timeline.Timeline) *kernelReader {
	return &kernelReader{
		timeline:  l,
		byName:    make([]sequence.Kernel, len(l.Names)),
		xlaGroups: map[string]uint32{},
		distinct:  map[uint64]*distinctSequence{},
	}
}

// start begins a new sequence of the given length.
func (r *kernelReader) start(length int) {
	r.current = arena.Grow(r.timeline.Arena, r.current[:0], length)
}

// add appends work to the current sequence.
func (r *kernelReader) add(w timeline.Work) {
	if r.byName[w.Name].Role == 0 {
		r.byName[w.Name] = r.describe(w)
	}
	r.current = append(r.current, r.byName[w.Name])
}

// finish returns the current sequence.
func (r *kernelReader) finish() *distinctSequence {
	kernels, key := r.current, hashOf(r.current)
	if known := r.distinct[key]; known == nil || !slices.Equal(known.kernels, kernels) {
		r.distinct[key] = &distinctSequence{kernels: slices.Clip(kernels)}
		r.current = nil
	}
	return r.distinct[key]
}

// hashOf is FNV-1a over whole names instead of bytes.
func hashOf(kernels []sequence.Kernel) uint64 {
	const offset, prime = 14695981039346656037, 1099511628211
	hash := uint64(offset)
	for _, k := range kernels {
		hash = (hash ^ uint64(k.Name)) * prime
	}
	return hash
}

// describe uses the built-in categories only, so a user's rules cannot change the layers.
func (r *kernelReader) describe(w timeline.Work) sequence.Kernel {
	l, rules := r.timeline, category.For("")
	name := l.Names[w.Name]
	if w.Kind() == trace.Copy || w.Kind() == trace.Memset {
		return sequence.Kernel{Name: w.Name, Role: sequence.RoleOfCopy(name)}
	}
	if trace.IsXLAProcess(l.Tracks[w.Track()].ProcessName) {
		group, ofGroup := rules.OfXLA(name, l.HintOf(w.Ref))
		if _, isKnown := r.xlaGroups[group]; !isKnown {
			r.xlaGroups[group] = w.Name
		}
		return sequence.Kernel{Name: r.xlaGroups[group], Role: sequence.RoleOf(group, ofGroup)}
	}
	ofKernel := rules.OfKernel(name)
	if ofKernel == summary.Other && w.Operator != timeline.None {
		if operator := l.Operators.At(w.Operator); operator.Kind() == trace.Operator {
			ofKernel = rules.OfOperator(l.Names[operator.Name])
		}
	}
	return sequence.Kernel{Name: w.Name, Role: sequence.RoleOf(name, ofKernel)}
}
