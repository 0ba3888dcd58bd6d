package rocprof

import (
	"cmp"

	"github.com/aftertrace/aftertrace/formats/internal/read/assemble"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// A process holds the records of one process of a JSON file until its end, since their names may
// come after them.
type process struct {
	builder *assemble.Builder
	pid     int64

	kernels    map[int64]string
	operations [][]string       // by kind of record
	messages   map[int64]string // of ranges, by correlation
	gpus       map[int64]int64  // the number of each GPU, by its agent's handle
	textBytes  int              // of kernels, operations and messages

	traced, counted trace.List        // a record's Name is an index into shapes
	seen            trace.IDMap[bool] // dispatch ids among counted
	shapes          []shape
	shapeIndex      map[shape]uint32
}

// A shape holds what many records have in common, which is everything except their times and their
// correlation.
type shape struct {
	record
	role     Role
	isMarker bool
}

func newProcess(b *assemble.Builder) *process {
	return &process{
		builder: b, kernels: map[int64]string{}, messages: map[int64]string{},
		gpus: map[int64]int64{}, shapeIndex: map[shape]uint32{},
		traced: b.Trace.NewList(), counted: b.Trace.NewList(),
	}
}

// check returns an error if what is held passes a limit.
func (p *process) check() error {
	t := p.builder.Trace
	if max(len(p.kernels), len(p.operations)) > t.Limits.Names {
		return t.Limits.NamesError()
	}
	if err := t.CheckEvents(t.Len() + p.traced.Len() + p.counted.Len()); err != nil {
		return err
	}
	const shapeBytes, messageBytes = 256, 48
	return p.builder.Hold(p.textBytes + shapeBytes*len(p.shapes) + messageBytes*len(p.messages))
}

type symbol struct {
	ID        integer `json:"kernel_id"`
	Formatted string  `json:"formatted_kernel_name"`
	Mangled   string  `json:"kernel_name"`
}

func (p *process) addSymbol(s *symbol) error {
	name := cmp.Or(s.Formatted, s.Mangled)
	p.kernels[int64(s.ID)] = name
	p.textBytes += len(name)
	return p.check()
}

type agent struct {
	ID      struct{ Handle integer }
	Type    integer
	Index   integer `json:"gpu_index"`
	Product string  `json:"product_name"`
}

func (p *process) addAgent(a *agent) error {
	const gpu = 2
	if a.Type == gpu {
		p.gpus[int64(a.ID.Handle)] = int64(a.Index)
		p.builder.AddDevice(a.Product)
	}
	return p.builder.Err()
}

type kind struct{ Operations []string }

func (p *process) addKind(k *kind) error {
	const stringBytes = 16
	p.operations = append(p.operations, k.Operations)
	for _, name := range k.Operations {
		p.textBytes += stringBytes + len(name)
	}
	return p.check()
}

type message struct {
	Key   integer
	Value string
}

func (p *process) addMessage(m *message) error {
	p.messages[int64(m.Key)] = m.Value
	p.textBytes += len(m.Value)
	return p.check()
}

// addCounted adds a dispatch that comes with counters. It comes again for each group of them.
func (p *process) addCounted(r *record) error {
	seen := p.seen.Slot(0, r.dispatch)
	if *seen {
		return nil
	}
	*seen = true
	return p.add(&p.counted, Kernel, false, r)
}

func (p *process) add(list *trace.List, role Role, isMarker bool, r *record) error {
	s := shape{*r, role, isMarker}
	s.span, s.correlation, s.dispatch = assemble.Span{}, 0, 0
	index, known := p.shapeIndex[s]
	if !known {
		index = uint32(len(p.shapes))
		p.shapeIndex[s], p.shapes = index, append(p.shapes, s)
	}
	// The span is held unchecked, so that it is judged once, when it is added to the trace. If the
	// duration overflows, the record's End overflows back to the same value.
	*list.Grow() = trace.Record{
		Name: index, Start: r.span.Start, Dur: r.span.End - r.span.Start, Correlation: r.correlation,
	}
	return p.check()
}

// finish moves the records to the trace. Dispatches with counters repeat the traced ones, if there
// are any.
func (p *process) finish() {
	to, kernels := p.builder.NewProcess(p.pid), 0
	for r := range p.traced.Drain() {
		if p.shapes[r.Name].role == Kernel {
			kernels++
		}
		p.move(to, r)
	}
	if kernels == 0 {
		for r := range p.counted.Drain() {
			p.move(to, r)
		}
	}
}

func (p *process) move(to *assemble.Process, r trace.Record) {
	s, span := &p.shapes[r.Name], assemble.Span{Start: r.Start, End: r.End()}
	on := assemble.Stream{
		Device: GPUOf(p.gpus, s.agent, s.sourceAgent), Queue: s.queue, Stream: s.stream,
	}
	switch s.role {
	case Kernel:
		name := p.kernels[s.kernel]
		if name == "" {
			name = assemble.Unnamed("kernel", s.kernel)
		}
		to.Work(trace.Kernel, p.builder.Name(name), on, span, r.Correlation)
	case Copy:
		on.Engine = p.operation(s, "copy")
		to.Work(trace.Copy, p.builder.Name(on.Engine), on, span, r.Correlation)
	case Call:
		to.Call(p.builder.Name(p.operation(s, "call")), s.thread, span, r.Correlation)
	default:
		name := p.operation(s, "range")
		if s.isMarker {
			name = cmp.Or(p.messages[r.Correlation], name)
		}
		if span.Duration() != 0 { // or it is a mark
			to.Range(name, s.thread, span, r.Correlation)
		}
	}
}

// operation returns the name of a function, or of a direction of copies.
func (p *process) operation(s *shape, what string) string {
	if uint64(s.kind) < uint64(len(p.operations)) {
		if names := p.operations[s.kind]; uint64(s.operation) < uint64(len(names)) {
			return names[s.operation]
		}
	}
	return assemble.Unnamed(what, s.operation)
}

// GPUOf returns the number of the first of two agents that is a GPU, or else the first's own id.
func GPUOf(gpus map[int64]int64, first, second int64) int64 {
	if number, ok := gpus[first]; ok {
		return number
	}
	if number, ok := gpus[second]; ok {
		return number
	}
	return first
}
