package tally

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/panics"
)

// A Cost is the time and memory of some events.
type Cost struct {
	CPU, Device           int64 // nanoseconds
	CPUBytes, DeviceBytes int64
}

// These work on values, which the compiler keeps in registers.

func (c Cost) plus(d Cost) Cost {
	return Cost{c.CPU + d.CPU, c.Device + d.Device, c.CPUBytes + d.CPUBytes, c.DeviceBytes + d.DeviceBytes}
}

func (c Cost) minus(d Cost) Cost {
	return Cost{c.CPU - d.CPU, c.Device - d.Device, c.CPUBytes - d.CPUBytes, c.DeviceBytes - d.DeviceBytes}
}

// A Row adds up the events with one name, side and kind.
type Row struct {
	Name                 string
	OnDevice, Annotation bool
	Shapes               string // as in trace.Inputs, if the rows are grouped by them
	Calls                int64
	Self, Total          Cost

	key        rowKey
	shape      uint32
	start, dur int64 // of the first event
}

// A rowKey identifies a row. It is the index of the row's name, shifted left past the flags below.
type rowKey uint32

const (
	annotationBit rowKey = 1 << iota
	deviceBit
	keyBits = iota
)

func (k rowKey) name() uint32 { return uint32(k >> keyBits) }

// names says how the table treats each name of a trace.
type names struct {
	row     []uint32 // the name under which it is counted
	dropped []bool

	// These are set if rows are grouped by shape.
	operators *trace.List
	shapes    []uint32 // by the number of some inputs: the first number that has the same shapes
}

// groupByShape makes shapeOf tell operators apart by the shapes of their inputs, whatever their
// types.
func (n *names) groupByShape(t *trace.Trace) {
	n.operators, n.shapes = &t.Operators, make([]uint32, t.InputsCount())
	first := map[string]uint32{}
	for id := range uint32(len(n.shapes)) {
		shapes := t.Inputs(id).Shapes
		if _, ok := first[shapes]; !ok {
			first[shapes] = id
		}
		n.shapes[id] = first[shapes]
	}
}

func (n *names) shapeOf(operator trace.Ref) uint32 {
	if n.operators == nil {
		return 0
	}
	return n.shapes[n.operators.Detail(operator)]
}

func newNames(t *trace.Trace) *names {
	n := &names{row: make([]uint32, len(t.Names)), dropped: make([]bool, len(t.Names))}
	step := -1
	for i, name := range t.Names {
		n.row[i] = uint32(i)
		switch name {
		case "profiler::_record_function_enter", "profiler::_record_function_enter_new",
			"profiler::_record_function_exit", "aten::is_leaf", "aten::output_nr", "aten::_version":
			n.dropped[i] = true
		}
		if rowName(name) == anyStep {
			if step < 0 {
				step = i
			}
			n.row[i] = uint32(step)
		}
	}
	return n
}

const anyStep = "ProfilerStep*"

func rowName(name string) string {
	if strings.HasPrefix(name, "ProfilerStep#") {
		return anyStep
	}
	return name
}

func (n *names) key(r *trace.Record) rowKey {
	key := rowKey(n.row[r.Name]) << keyBits
	if kind := r.Kind(); kind == trace.Annotation || kind == trace.DeviceAnnotation {
		key |= annotationBit
	}
	return key
}

// A sheet holds the rows that one goroutine fills.
type sheet struct {
	// These give a position in rows, plus 1.
	index  []int32 // by key, for the rows without shapes
	shaped map[shapedKey]int32

	rows []Row
}

type shapedKey struct {
	key   rowKey
	shape uint32
}

func newSheet(t *trace.Trace) *sheet {
	return &sheet{index: make([]int32, len(t.Names)<<keyBits), shaped: map[shapedKey]int32{}}
}

// join returns the position of the row for an event, and adds the row if it is new. The times of
// the event decide the order of the rows.
func (s *sheet) join(key rowKey, shape uint32, start, dur int64) int32 {
	position := s.index[key]
	if shape != 0 {
		position = s.shaped[shapedKey{key, shape}]
	}
	if position == 0 {
		return s.add(Row{key: key, shape: shape, start: start, dur: dur})
	}
	if row := &s.rows[position-1]; precedes(start, dur, row.start, row.dur) {
		row.start, row.dur = start, dur
	}
	return position - 1
}

func (s *sheet) add(row Row) int32 {
	s.rows = append(s.rows, row)
	if row.shape == 0 {
		s.index[row.key] = int32(len(s.rows))
	} else {
		s.shaped[shapedKey{row.key, row.shape}] = int32(len(s.rows))
	}
	return int32(len(s.rows) - 1)
}

// row is like join, but returns the row itself. The pointer is valid only until the next call.
func (s *sheet) row(key rowKey, shape uint32, start, dur int64) *Row {
	position := s.join(key, shape, start, dur)
	return &s.rows[position]
}

func (s *sheet) merge(other *sheet) {
	for _, from := range other.rows {
		row := s.row(from.key, from.shape, from.start, from.dur)
		row.Calls += from.Calls
		row.Self = row.Self.plus(from.Self)
		row.Total = row.Total.plus(from.Total)
	}
}

// finish names the rows that have calls, and returns them in order of first start.
func (s *sheet) finish(t *trace.Trace) []Row {
	rows := slices.DeleteFunc(s.rows, func(row Row) bool { return row.Calls == 0 })
	for i := range rows {
		row := &rows[i]
		row.Name, row.Shapes = rowName(t.Names[row.key.name()]), t.Inputs(row.shape).Shapes
		row.OnDevice, row.Annotation = row.key&deviceBit != 0, row.key&annotationBit != 0
	}
	slices.SortFunc(rows, func(a, b Row) int {
		const flags = deviceBit | annotationBit
		return cmp.Or(
			cmp.Compare(a.start, b.start), cmp.Compare(b.dur, a.dur),
			cmp.Compare(a.key&flags, b.key&flags),
			strings.Compare(a.Name, b.Name), strings.Compare(a.Shapes, b.Shapes))
	})
	return rows
}

// A Result is the table of a trace.
type Result struct {
	Rows    []Row // in order of first start
	Unowned int64 // nanoseconds of device work that belongs to no operator
	// Orphans estimates how many operators are missing from the trace although launches name them.
	// Launches from before the first operator do not count.
	Orphans int
}

// Rows builds the table on up to cores goroutines. Relink must have run.
func Rows(t *trace.Trace, cores int) (Result, error) { return build(t, newNames(t), cores) }

// RowsByShape is Rows with a row for each name and the shapes of its inputs.
func RowsByShape(t *trace.Trace, cores int) (Result, error) {
	names := newNames(t)
	names.groupByShape(t)
	return build(t, names, cores)
}

func build(t *trace.Trace, names *names, cores int) (Result, error) {
	var l links
	owned := trace.IDMap[int64]{Arena: t.Arena}
	var memory *allocations
	all := newSheet(t)
	panics.Together(cores,
		func() { l.indexOperators(t) },
		func() { addDevice(t, names, all, &owned) },
		func() { memory = newAllocations(t) })
	var result Result
	var operators, launches [][]trace.Ref
	panics.Together(cores,
		func() { launches, result.Orphans = l.groupLaunches(t, names) },
		func() { operators = l.groupOperators(t, names) },
		func() { result.Unowned = unowned(t, l.tracks) })
	threads := make([]thread, len(t.Tracks))
	for track := range threads {
		threads[track] = thread{operators[track], launches[track]}
	}
	template := nester{trace: t, names: names, owned: owned, memory: memory}
	sheets, err := nestAll(template, threads, cores)
	if err != nil {
		return Result{}, err
	}
	for _, s := range sheets {
		all.merge(s)
	}
	memory.addStray(t, names, all)
	result.Rows = all.finish(t)
	return result, nil
}

// addDevice fills the device rows, and adds up each operator's device time in owned.
func addDevice(t *trace.Trace, names *names, s *sheet, owned *trace.IDMap[int64]) {
	for _, r := range t.Device.All() {
		if names.dropped[r.Name] {
			continue
		}
		row := s.row(names.key(r)|deviceBit, 0, r.Start, r.Dur)
		row.Calls++
		row.Self.Device += r.Self()
		row.Total.Device += r.Dur
		if r.ExternalID() != 0 && CanBeOwned(r) {
			*owned.Slot(t.Rank(r), r.ExternalID()) += r.Dur
		}
	}
}

func unowned(t *trace.Trace, operators trace.IDMap[uint32]) (ns int64) {
	for _, r := range t.Device.All() {
		owned := CanBeOwned(r) && operators.Find(t.Rank(r), r.ExternalID()) != 0
		if !owned && r.Kind() != trace.DeviceAnnotation {
			ns += r.Self()
		}
	}
	return ns
}
