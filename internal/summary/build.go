package summary

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aftertrace/aftertrace/internal/trace"
)

// Input is a trace, and what its table has established.
type Input struct {
	Name, Format string
	Origin       Origin
	Findings     []Finding
	Trace        *trace.Trace // nil if there are no numbers
	Operators    []Operator
	Unowned      int64
	Rules        Rules
}

// Build summarises a trace. It only reads the trace, and takes over in.Operators.
func Build(in Input) *Summary {
	s := &Summary{
		Schema: Schema, Name: in.Name, Format: in.Format, Origin: in.Origin, Findings: append([]Finding{}, in.Findings...),
		Devices: []Device{}, StepSeries: []StepPoint{},
		Work: Work{Categories: []Category{}, Steps: []Steps{}, Kernels: []Kernel{}, Operators: []Operator{}},
	}
	t := in.Trace
	if t == nil {
		return s
	}
	s.Measured, s.Unowned = true, in.Unowned
	if in.Operators != nil {
		s.Operators = in.Operators
	}
	for _, o := range s.Operators {
		s.SelfCPU += o.SelfCPU
	}

	all := emptyWindow()
	kernels, communicates := measureKernels(t, in.Rules, in.Origin.Producer, &all)
	s.Kernels = kernels
	s.Activity, s.Devices = measureDevices(t, communicates)
	s.Steps, s.StepSeries = measureSteps(t, &all)
	if !t.Untimed && !all.empty() {
		s.Start, s.End = t.Header.BaseTime+all.start, t.Header.BaseTime+all.end
	}
	s.settle()
	return s
}

// Reclassify applies a user's rules to a stored summary. What was measured from the
// order of events, such as exposed communication, stays as the stored rules made it.
func (s *Summary) Reclassify(rules Rules) {
	for i := range s.Kernels {
		if category, ok := rules.match(s.Kernels[i].Name); ok {
			s.Kernels[i].Category = category
		}
	}
	s.settle()
}

// settle derives the categories and their sum from the kernels, and puts the largest rows first.
func (w *Work) settle() {
	var categories index[string, Category]
	w.SelfDevice = 0
	for _, k := range w.Kernels {
		c := categories.at(k.Category)
		c.Name, c.Calls, c.Total = k.Category, c.Calls+k.Calls, c.Total+k.Total
		w.SelfDevice += k.Total
	}
	w.Categories = categories.all()
	slices.SortFunc(w.Categories, func(a, b Category) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), strings.Compare(a.Name, b.Name))
	})
	slices.SortFunc(w.Kernels, func(a, b Kernel) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(b.Calls, a.Calls), strings.Compare(a.Name, b.Name))
	})
	slices.SortStableFunc(w.Operators, func(a, b Operator) int {
		return cmp.Or(cmp.Compare(b.SelfDevice, a.SelfDevice), cmp.Compare(b.SelfCPU, a.SelfCPU), strings.Compare(a.Name, b.Name))
	})
}
