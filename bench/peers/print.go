package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/aftertrace/aftertrace/bench/internal/timing"
	"github.com/aftertrace/aftertrace/internal/display"
)

// A measure is one figure of a run.
type measure struct {
	name string
	of   func(usage) float64
	// peak selects the maximum over the runs, instead of the median.
	peak bool
	// format shows a figure with its unit, in a claim that is not a ratio.
	format string
}

var (
	wallTime = measure{name: "time", of: func(u usage) float64 { return u.Wall.Seconds() }}
	cpuTime  = measure{name: "CPU time", of: func(u usage) float64 { return u.CPU.Seconds() }}
	speed    = measure{name: "speed", of: func(u usage) float64 { return 1 / u.Wall.Seconds() }}
	size     = measure{name: "gzip size", of: func(u usage) float64 { return float64(u.Output) / 1e6 }}

	memory = measure{
		name: "peak RSS", peak: true, format: "%.0f MB",
		of: func(u usage) float64 { return float64(u.RSS) / 1e6 },
	}
	memoryInMiB = measure{
		name: "peak RSS", peak: true, format: "%.0f MiB",
		of: func(u usage) float64 { return float64(u.RSS) / (1 << 20) },
	}
	timePerGB = measure{
		name: "time per GB", format: "%.2f s",
		of: func(u usage) float64 { return u.Wall.Seconds() / (float64(u.Input) / 1e9) },
	}
)

func (m measure) values(runs []usage) (values []float64) {
	for _, u := range runs {
		values = append(values, m.of(u))
	}
	return values
}

// over combines the values of several runs into one figure.
func (m measure) over(runs []usage) float64 {
	if m.peak {
		return slices.Max(m.values(runs))
	}
	return timing.Median(m.values(runs))
}

// A target is a bound that a ratio should meet. The zero value sets no bound.
type target struct {
	sign  string
	bound float64
}

func atLeast(bound float64) target { return target{"≥", bound} }
func atMost(bound float64) target  { return target{"≤", bound} }

// judge returns the target as text, and whether value meets it.
func (t target) judge(value float64) (text, verdict string) {
	if t.sign == "" {
		return "", ""
	}
	met := value >= t.bound
	if t.sign == "≤" {
		met = value <= t.bound
	}
	verdict = "MISSED"
	if met {
		verdict = "met"
	}
	return fmt.Sprintf("%s %g", t.sign, t.bound), verdict
}

// A claim compares a measure of our command with that of another command, as a ratio. If other is
// nil, it states the measure in its own unit.
type claim struct {
	what        measure
	ours, other *command
	target      target
}

func (c *comparison) claim(what measure, ours, other *command, t target) {
	c.claims = append(c.claims, claim{what, ours, other, t})
}

// absence returns the reason why a command has no figures, or "" if it has them.
func (cmd *command) absence() string {
	switch {
	case cmd.skipped != "":
		return "skipped: " + cmd.skipped
	case cmd.err != nil:
		return "FAILED: " + cmd.name
	}
	return ""
}

func (c *comparison) print(out io.Writer) {
	fmt.Fprintf(out, "\n== %s\n\n", display.Text(c.title))
	rows := [][]string{{
		"program", "input MB", "runs", "wall s", "±", "CPU s", "MB/s", "RSS MB", "output MB", "ratio", "",
	}}
	for _, cmd := range c.commands {
		rows = append(rows, cmd.row())
	}
	right := slices.Repeat([]bool{true}, len(rows[0]))
	right[0], right[len(right)-1] = false, false
	display.WriteGrid(out, rows, right)
	rows = [][]string{{"measure", "of", "against", "ratio", "by round", "target", ""}}
	for _, claim := range c.claims {
		rows = append(rows, claim.row())
	}
	for _, claim := range c.sameOutputs {
		rows = append(rows, claim.row())
	}
	fmt.Fprintln(out)
	display.WriteGrid(out, rows, []bool{false, false, false, true, false, false, false})
}

func (cmd *command) row() []string {
	if why := cmd.absence(); why != "" {
		return []string{0: cmd.name, 10: why}
	}
	var input float64
	if cmd.in != nil {
		input = float64(cmd.in.content.size) / 1e6
	}
	spread := 100 * timing.Spread(wallTime.values(cmd.runs))
	wall, output := wallTime.over(cmd.runs), size.over(cmd.runs)
	return []string{
		cmd.name, cell("%.1f", input), fmt.Sprint(len(cmd.runs)),
		cell("%.3f", wall), cell("%.0f%%", spread), cell("%.3f", cpuTime.over(cmd.runs)),
		cell("%.0f", input/wall), cell("%.0f", memory.over(cmd.runs)),
		cell("%.2f", output), cell("%.2f", input/output), "",
	}
}

// cell formats a figure, or returns "" if the figure does not apply.
func cell(format string, figure float64) string {
	if figure > 0 && !math.IsInf(figure, 0) {
		return fmt.Sprintf(format, figure)
	}
	return ""
}

func (c claim) row() []string {
	against, why := "", c.ours.absence()
	if c.other != nil {
		against, why = c.other.name, cmp.Or(why, c.other.absence())
	}
	names := []string{c.what.name, c.ours.name, against}
	if why != "" {
		return append(names, "", "", "", why)
	}
	ours := c.what.over(c.ours.runs)
	if c.other == nil {
		bound, verdict := c.target.judge(ours)
		return append(names, fmt.Sprintf(c.what.format, ours), "", bound, verdict)
	}
	ratios := c.byRound()
	ratio := timing.Median(ratios)
	if c.what.peak {
		ratio = ours / c.what.over(c.other.runs)
	}
	bound, verdict := c.target.judge(ratio)
	return append(names, fmt.Sprintf("%.3f", ratio), rangeOf(ratios), bound, verdict)
}

// byRound returns the ratio within each round.
func (c claim) byRound() (ratios []float64) {
	for i, ours := range c.ours.runs {
		// The counts of runs may differ: PyTorch has one run for several of ours.
		other := c.other.runs[i*len(c.other.runs)/len(c.ours.runs)]
		ratios = append(ratios, c.what.of(ours)/c.what.of(other))
	}
	return ratios
}

func rangeOf(ratios []float64) string {
	least, most := slices.Min(ratios), slices.Max(ratios)
	if least == most {
		return ""
	}
	return fmt.Sprintf("%.2f to %.2f", least, most)
}
