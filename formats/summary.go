package formats

import (
	"runtime"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/annotations"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/summarize"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/tally"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/formats/summary"
)

// Summary returns what summary.json holds. name is the trace's slash-separated key.
// A Profile without numbers gives a summary that holds its findings.
func (p *Profile) Summary(name string, rules summary.Rules) *summary.Summary {
	defer runtime.KeepAlive(p)
	in := summarize.Input{
		Name: name, Format: p.Table.Format, Origin: p.Origin,
		Timeline: p.timeline(), Layers: p.layers, Unowned: p.unowned, Rules: rules, Cores: p.cores,
	}
	in.Findings = append(in.Findings, p.Table.Findings...)
	for _, r := range p.Table.Rows {
		if !r.OnDevice {
			in.Operators = append(in.Operators, summary.Operator{
				Name: r.Name, Annotation: r.Annotation, Calls: r.Calls,
				SelfCPU: r.SelfCPU, CPU: r.CPU, SelfDevice: r.SelfDevice, Device: r.Device,
			})
		}
	}
	return summarize.Build(in)
}

// summaryCost returns what the summary and the event rows of a trace with this table take.
func summaryCost(t *trace.Trace, rows []tally.Row) trace.Cost {
	const perRecord, perWork = 16, 64
	cost := trace.Cost{
		Indexes:   int64(perRecord*t.Len() + perWork*t.Device.Len()),
		Spillable: trace.AnnotationCost * int64(t.Modules.Len()),
	}
	for _, row := range rows {
		if !row.OnDevice {
			each := trace.SummaryCost(row.Name, row.Annotation)
			cost.Spillable += each.Spillable * row.Calls
			cost.Others += each.Others * row.Calls
		}
	}
	if annotations.HasOnlyRanges(t) {
		cost.Spillable += trace.AnnotationCost * int64(t.Operators.Len())
	}
	return cost
}
