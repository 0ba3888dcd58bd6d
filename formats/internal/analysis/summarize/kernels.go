package summarize

import (
	"cmp"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/category"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/formats/summary"
)

// The kinds of Kernel.
const (
	kindKernel = "kernel"
	kindCopy   = "copy"
	kindMemset = "memset"
	kindSync   = "sync"
)

func kindName(kind trace.Kind) string {
	switch kind {
	case trace.Copy:
		return kindCopy
	case trace.Memset:
		return kindMemset
	case trace.Sync:
		return kindSync
	default:
		return kindKernel
	}
}

// A kernelTable has a row for each name of device work. XLA's ops share a row if only their numbers differ.
type kernelTable struct {
	rows []summary.Kernel // with their calls and categories, but no times
	// positions has the position in rows, plus 1, for the index of each name. A trace whose work
	// has hints uses hinted instead, because one name can then have several rows.
	positions []int32
	hinted    map[hintedName]int32
	trace     *trace.Trace

	builtin category.Rules
	user    summary.Rules
	byName  map[string]int32
	// undecided says of each row that neither its name nor a user's rule gives it a category.
	undecided []bool
}

func newKernelTable(l *timeline.Timeline, user summary.Rules, producer string) *kernelTable {
	k := &kernelTable{
		positions: make([]int32, len(l.Names)), hinted: map[hintedName]int32{}, trace: l.Trace,
		builtin: category.For(producer), user: user, byName: map[string]int32{},
	}
	owned := map[ownerKey]int64{}
	for w := range l.All() {
		at := k.position(w.Ref, w.Record)
		row := &k.rows[at]
		row.Calls++
		if l.BeforeProfile(w) {
			row.BeforeProfileCalls++
			row.BeforeProfile += w.Self()
		}
		if k.undecided[at] && w.Operator != timeline.None && l.Operators.At(w.Operator).Kind() == trace.Operator {
			owned[ownerKey{at, l.Operators.At(w.Operator).Name}] += w.Self()
		}
	}
	k.decideByOperators(l.Trace, owned)
	return k
}

type hintedName struct{ name, hint uint32 }

// position returns the position of a record's row. It changes the table only the first time that it meets a name.
func (k *kernelTable) position(ref trace.Ref, r *trace.Record) int32 {
	if at := k.positions[r.Name]; at != 0 {
		return at - 1
	}
	return k.lookUp(ref, r)
}

func (k *kernelTable) lookUp(ref trace.Ref, r *trace.Record) int32 {
	if len(k.trace.Hints) > 0 {
		key := hintedName{r.Name, k.trace.Device.Detail(ref)}
		if k.hinted[key] == 0 {
			k.hinted[key] = k.addRow(ref, r)
		}
		return k.hinted[key] - 1
	}
	k.positions[r.Name] = k.addRow(ref, r)
	return k.positions[r.Name] - 1
}

// addRow adds the row for a record unless the table has it, and returns its position plus 1.
func (k *kernelTable) addRow(ref trace.Ref, r *trace.Record) int32 {
	t := k.trace
	row := summary.Kernel{Name: t.Names[r.Name], Kind: kindName(r.Kind())}
	switch {
	case row.Kind == kindSync:
		row.Category = summary.Other
	case row.Kind != kindKernel:
		row.Category = summary.Copies
	case trace.IsXLAProcess(t.Tracks[r.Track()].ProcessName):
		row.Name, row.Category = k.builtin.OfXLA(row.Name, t.HintOf(ref))
	default:
		row.Category = k.builtin.OfKernel(row.Name)
	}
	if k.byName[row.Name] == 0 {
		chosen, byUser := k.user.Match(row.Name)
		k.undecided = append(k.undecided, !byUser && row.Kind == kindKernel && row.Category == summary.Other)
		row.Category = cmp.Or(chosen, row.Category)
		k.rows = append(k.rows, row)
		k.byName[row.Name] = int32(len(k.rows))
	}
	return k.byName[row.Name]
}

type ownerKey struct {
	row      int32
	operator uint32 // its name
}

// decideByOperators gives each undecided row the category of the operators that launched it, if
// one category has more than half of the row's time under operators.
func (k *kernelTable) decideByOperators(t *trace.Trace, owned map[ownerKey]int64) {
	type vote struct {
		row      int32
		category string
	}
	votes, totals, categories := map[vote]int64{}, map[int32]int64{}, map[uint32]string{}
	for key, ns := range owned {
		if categories[key.operator] == "" {
			categories[key.operator] = k.builtin.OfOperator(t.Names[key.operator])
		}
		votes[vote{key.row, categories[key.operator]}] += ns
		totals[key.row] += ns
	}
	for v, ns := range votes {
		if ns > totals[v.row]/2 {
			k.rows[v.row].Category = v.category
		}
	}
}

func (k *kernelTable) rowOf(w timeline.Work) *summary.Kernel {
	return &k.rows[k.position(w.Ref, w.Record)]
}

func (k *kernelTable) communicates(w timeline.Work) bool {
	return k.rowOf(w).Category == summary.Communication
}

// measure returns the rows with their times.
func (k *kernelTable) measure(l *timeline.Timeline) []summary.Kernel {
	// The durations of all rows share one array, so that it is allocated once.
	spare, durations := arena.Make[int64](l.Arena, l.Len()), make([][]int64, len(k.rows))
	for i, row := range k.rows {
		durations[i], spare = spare[:0:row.Calls], spare[row.Calls:]
	}
	for ref, r := range l.Device.All() {
		if r.Kind() != trace.DeviceAnnotation {
			at := k.position(ref, r)
			durations[at] = append(durations[at], r.Self())
		}
	}
	rows := append([]summary.Kernel{}, k.rows...)
	for i := range rows {
		rows[i].Times = describeIn(l.Arena, durations[i])
	}
	return rows
}
