package trace

import (
	"cmp"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/internal/finding"
)

// A Trace is everything that a reader keeps of its input.
type Trace struct {
	Format string
	Header Header
	Events

	Names  []string
	Tracks []Track

	Damage Damage // the first invalid JSON that was read past
	Splice int64  // the offset of an event that is valid JSON but made of two, or 0
	// BrokenPlaces counts the places where the JSON is broken as if bytes were missing.
	BrokenPlaces int
	Untimed      bool // dispatches were counted, but their times are missing or useless
	// SuspectHostOnly is true if the only impossible times are the durations of some host events.
	SuspectHostOnly bool
	// MayHaveHoles is true if some of the repaired JSON is of a kind that lost bytes can leave too.
	MayHaveHoles bool
	// Uncounted names the device lines that have events, but are of no kind that counts. They are
	// in no particular order.
	Uncounted []string
	// Findings are what the reader itself has to say. The table shows them before those of the
	// checks.
	Findings []finding.Finding
	// OwnersByNesting is true if launches and device work carry no external id. The table then
	// gives each launch, and the work with its Correlation, to the innermost Operator around it on
	// its track. Operators need distinct ids.
	OwnersByNesting bool
	// Hints holds the results of HintOf. The key is the detail that a reader gave an Unplaced
	// record, and is never 0.
	Hints map[uint32]string

	Limits Limits
	Budget *Budget
	// Arena holds the records, and must hold each index that grows with them. It may be nil.
	Arena *arena.Arena

	mu       sync.Mutex // guards interning, which the cores of one scan share
	names    map[string]uint32
	tracks   map[[2]string]uint32
	ranks    map[string]uint32
	unread   map[string]Unread
	inputs   []Inputs
	inputIDs map[inputsKey]uint32

	longestName int

	collectives   []Collective
	collectiveIDs map[Collective]uint32
}

// Events are the records of a trace, or of a part of one.
type Events struct {
	Operators List // Operator, Annotation
	Launches  List // Launch, Overhead
	Device    List // Kernel to DeviceAnnotation
	Memory    List // HostMemory, DeviceMemory
	Unplaced  List // events whose meaning depends on their track's name; see Place
	Modules   List // Module; in no row of the table, and not counted by Len
	// FailedAllocations has a HostMemory or DeviceMemory instant for each. Len does not count them.
	FailedAllocations List
	Frames            int // Python frames, which are counted, but not kept unless they are Modules
	Undated           int // records whose start is missing or unreadable, and is held as 0
}

// NewEvents returns empty lists that spill along with the trace.
func (t *Trace) NewEvents() (e Events) {
	for _, list := range e.lists() {
		*list = t.NewList()
	}
	return e
}

func (e *Events) lists() [7]*List {
	return [...]*List{
		&e.Operators, &e.Launches, &e.Device, &e.Memory, &e.Unplaced, &e.Modules, &e.FailedAllocations,
	}
}

// Join moves the records of other to the end of e.
func (e *Events) Join(other *Events) {
	for i, list := range e.lists() {
		list.Join(other.lists()[i])
	}
	e.Frames += other.Frames
	e.Undated += other.Undated
}

// Len returns the number of records held.
func (e *Events) Len() int {
	return e.Operators.Len() + e.Launches.Len() + e.Device.Len() + e.Memory.Len() + e.Unplaced.Len()
}

// Header is what a trace says about itself.
type Header struct {
	Kineto        bool     // it has keys that only Kineto writes
	KinetoIDs     bool     // its events are tied together as Kineto ties them
	AsKinetoWrote bool     // it has Kineto's layout, so no other program has picked from its events
	Producer      string   // as in an Origin, if the content leaves no doubt
	Devices       []string // product names
	DeviceType    string   // heads the table's device columns, as "XPU"; empty for "CUDA"
	Rank          *int
	WorldSize     int
	Host          string
	ProfileMemory bool
	BaseTime      int64 // Unix nanoseconds at which the records' clock reads 0
}

// A Track is a host thread or a device stream.
type Track struct {
	Process, Thread string
	// Rank numbers the ranks of a merged file from 1, and is 0 in any other.
	Rank uint32
	// RawProcess is what Process was before a merge changed it, if Process does not show that.
	RawProcess string
	// ProcessName and ThreadName are labels, where the trace gives any.
	ProcessName, ThreadName string
}

// IsMain reports whether the track is its process's first thread.
func (t Track) IsMain() bool {
	_, pid := splitRank(t.Process)
	return cmp.Or(t.RawProcess, pid) == t.Thread
}

func splitRank(process string) (prefix, pid string) {
	if end := strings.IndexByte(process, ']'); end > 0 && process[0] == '[' {
		return process[:end+1], strings.TrimSpace(process[end+1:])
	}
	return "", process
}

// Damage locates invalid JSON. The zero value is none.
type Damage struct {
	Offset int64
	Kind   string
}

// New returns an empty trace that enforces limits. Its records spill to a, unless that is nil.
func New(limits Limits, a *arena.Arena) *Trace {
	t := &Trace{
		Limits: limits.OrDefaults(), Budget: NewBudget(limits.Memory), Arena: a,
		names: map[string]uint32{}, tracks: map[[2]string]uint32{}, ranks: map[string]uint32{},
		Hints: map[uint32]string{}, unread: map[string]Unread{},
		inputs: []Inputs{{}}, inputIDs: map[inputsKey]uint32{},
		collectives: []Collective{{}}, collectiveIDs: map[Collective]uint32{},
	}
	t.Events, t.Budget.Arena = t.NewEvents(), a
	return t
}

// InternName returns the index of name, demangled and made valid UTF-8. It is safe for concurrent
// use.
func (t *Trace) InternName(name string) (uint32, error) {
	name = strings.ToValidUTF8(demangled(name), "\uFFFD")
	t.mu.Lock()
	defer t.mu.Unlock()
	id, ok := t.names[name]
	if ok {
		return id, nil
	}
	if len(t.Names) >= t.Limits.Names {
		return 0, t.Limits.NamesError()
	}
	longer := max(len(name)-t.longestName, 0)
	t.longestName += longer
	return t.addName(name), t.Budget.Take(int64(nameCost + nameCopies*len(name) + longestNameCopies*longer))
}

func (t *Trace) addName(name string) uint32 {
	t.names[name] = uint32(len(t.Names))
	t.Names = append(t.Names, name)
	return t.names[name]
}

// InternTrack returns the index of a thread or stream. It is safe for concurrent use.
func (t *Trace) InternTrack(process, thread string) (uint32, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if id, ok := t.tracks[[2]string{process, thread}]; ok {
		return id, nil
	}
	if len(t.Tracks) >= min(t.Limits.Names, maxTracks) {
		return 0, t.Limits.NamesError()
	}
	return t.addTrack(process, thread), t.Budget.Take(entryCost + int64(len(process)+len(thread)))
}

func (t *Trace) addTrack(process, thread string) uint32 {
	track := Track{Process: process, Thread: thread}
	if prefix, _ := splitRank(process); prefix != "" {
		if t.ranks[prefix] == 0 {
			t.ranks[prefix] = uint32(len(t.ranks) + 1)
		}
		track.Rank = t.ranks[prefix]
	}
	id := uint32(len(t.Tracks))
	t.tracks[[2]string{process, thread}] = id
	t.Tracks = append(t.Tracks, track)
	return id
}

// Prune drops the names and tracks that no record has. Tracks lose their labels.
func (t *Trace) Prune() {
	names, tracks := t.Names, t.Tracks
	t.Names, t.Tracks = nil, nil
	clear(t.names)
	clear(t.tracks)
	clear(t.ranks)
	// These give the new index plus 1 for each old index.
	newNames, newTracks := make([]uint32, len(names)), make([]uint32, len(tracks))
	rename := func(old uint32) uint32 {
		if newNames[old] == 0 {
			newNames[old] = t.addName(names[old]) + 1
		}
		return newNames[old] - 1
	}
	renumber := func(r *Record) {
		old := r.Track()
		if newTracks[old] == 0 {
			newTracks[old] = t.addTrack(tracks[old].Process, tracks[old].Thread) + 1
		}
		r.Name = rename(r.Name)
		r.Place(r.Kind(), newTracks[old]-1)
	}
	for _, list := range t.lists() {
		for _, r := range list.All() {
			renumber(r)
		}
	}
	for _, kernels := range t.Launches.details {
		arena.TouchAll(t.Arena, kernels)
		for i, kernel := range kernels {
			if kernel != 0 {
				kernels[i] = rename(kernel-1) + 1
			}
		}
	}
	for _, nodes := range t.Device.nodes {
		arena.TouchAll(t.Arena, nodes)
		for i, node := range nodes {
			if node.Module != 0 {
				nodes[i].Module = rename(node.Module-1) + 1
			}
		}
	}
}

// Rank returns the rank, within a merged file, of the record's process.
func (t *Trace) Rank(r *Record) uint32 { return t.Tracks[r.Track()].Rank }

func demangled(name string) (result string) {
	const longest = 1 << 13 // the demangler recurses, and a stack overflow cannot be recovered
	if !strings.HasPrefix(name, "_Z") || len(name) > longest {
		return name
	}
	defer func() {
		if recover() != nil {
			result = name
		}
	}()
	// Substitutions can expand exponentially; MaxLength takes a power of two.
	plain, err := demangle.ToString(strings.TrimSuffix(name, ".kd"), demangle.MaxLength(16))
	if err == nil {
		return plain
	}
	return name
}
