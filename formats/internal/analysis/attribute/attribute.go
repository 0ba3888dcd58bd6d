// Package attribute gives the device work of a trace to the operators that launched it, with their
// input shapes and modules.
//
// The kernels of a replayed graph name no operator. So this package also records the graphs that a
// trace captures and replays, and package graphs pairs the two, within one trace or across a run.
package attribute

import (
	"strings"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/formats/summary"
	"github.com/aftertrace/aftertrace/internal/combine/graphs"
	"github.com/aftertrace/aftertrace/internal/combine/ledger"
)

// Trace returns the attribution of a trace, including the replays that its own captures explain.
// The record holds what is needed to explain more with the captures of other traces. name is the
// trace's path, and producer is that of its Origin.
func Trace(l *timeline.Timeline, name, producer string) (summary.Attribution, graphs.Record) {
	sum, record := attributeWork(l, name, newSites(l), nil)
	return sum.Sum(producer), record
}

// attributeWork adds up the work by site. If owners is not nil, it also notes each piece there.
func attributeWork(
	l *timeline.Timeline, name string, sites *sites, owners *Owners,
) (*ledger.Attribution, graphs.Record) {
	calls := findGraphCalls(l)
	sum := ledger.NewAttribution()
	addWork(sum, l, sites, calls, owners)
	addServingAttention(sum, sites, calls)

	r := newRecorder(l, sites)
	r.recordCaptures(calls, name)
	r.recordReplays(calls, sum, owners)
	return sum, r.finish()
}

// addWork gives each piece of work to the operator that it names, and notes which graph launch it
// came from.
func addWork(
	sum *ledger.Attribution, l *timeline.Timeline, sites *sites, calls *graphCalls, owners *Owners,
) {
	type cost struct{ calls, device int64 }
	costs := map[siteKey]*cost{}
	var counted refSet
	var current *cost
	previous := timeline.None
	labelled := map[uint32]cost{} // by trace.Node.Module
	for i := range l.Len() {
		w := l.At(i)
		if launch := calls.launchOf(w); launch != nil {
			w.Operator = launch.add(l.Arena, i, w)
			if module := l.NodeOf(w.Ref).Module; module != 0 {
				labelled[module] = cost{labelled[module].calls + 1, labelled[module].device + w.Self()}
				owners.noteLabel(i, l.Names[module-1])
				continue
			}
		}
		if w.Operator == timeline.None {
			sum.AddUnattributed(w.Self())
			continue
		}
		if w.Operator != previous {
			key := sites.keyOf(w.Operator)
			current, previous = costs[key], w.Operator
			if current == nil {
				current = new(cost)
				costs[key] = current
			}
			if counted.add(w.Operator) {
				current.calls++
			}
		}
		current.device += w.Self()
		owners.noteOperator(i, w.Operator)
	}
	for key, c := range costs {
		sum.Add(sites.describe(key), c.calls, c.device)
	}
	for module, c := range labelled {
		sum.Add(graphs.LabelledSite(l.Names[module-1]), c.calls, c.device)
	}
}

// A refSet is a set of records of one list, with a bit for each.
type refSet []uint64

// add adds ref to the set, and reports whether it was absent.
func (s *refSet) add(ref trace.Ref) bool {
	word, bit := int(ref/64), uint64(1)<<(ref%64)
	if word >= len(*s) {
		*s = append(*s, make([]uint64, word+1-len(*s))...)
	}
	isNew := (*s)[word]&bit == 0
	(*s)[word] |= bit
	return isNew
}

func (s refSet) has(ref trace.Ref) bool { return int(ref/64) < len(s) && s[ref/64]&(1<<(ref%64)) != 0 }

// sites finds the graphs.Site of an operator's call: its name, its inputs and its module.
type sites struct {
	timeline *timeline.Timeline
	modules  timeline.Calendar
	lengths  lengthMarks
}

func newSites(l *timeline.Timeline) *sites {
	return &sites{timeline: l, modules: l.ModuleCalendar(), lengths: findLengthMarks(l)}
}

// A siteKey stands for a graphs.Site. It holds indexes, which are quicker to compare than strings.
type siteKey struct {
	name, inputs uint32
	module       int32
}

func (s *sites) keyOf(operator trace.Ref) siteKey {
	r := s.timeline.Operators.At(operator)
	return siteKey{r.Name, s.timeline.Operators.Detail(operator), s.modules.At(r.Track(), r.Start)}
}

func (s *sites) describe(key siteKey) graphs.Site {
	t := s.timeline.Trace
	inputs := t.Inputs(key.inputs)
	site := graphs.Site{
		Operator: t.Names[key.name], Types: strings.Join(inputs.Types, graphs.TypeSeparator),
	}
	if strings.HasPrefix(site.Operator, "ProfilerStep#") {
		site.Operator = "ProfilerStep*" // as in the table
	}
	if inputs.Shapes != "[]" {
		site.Shapes = inputs.Shapes
	}
	if key.module != timeline.Outside {
		site.Module = t.Names[key.module]
	}
	site.Multiplies = ledger.IsProduct(site.Operator)
	return site
}
