package formats

import (
	"runtime"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/summarize"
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
