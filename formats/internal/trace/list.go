package trace

import (
	"iter"
	"unsafe"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
)

// A Ref is the position of a record in a List. Refs grow in file order.
type Ref uint32

const (
	chunkBits = 11
	chunkSize = 1 << chunkBits
)

func (r Ref) chunk() int { return int(r >> chunkBits) }

func (r Ref) index() int { return int(r & (chunkSize - 1)) }

// A List holds records in chunks, so that growing it and joining the lists of
// several cores copies nothing. The zero value is empty, and never spills.
type List struct {
	chunks      [][]Record
	details     column[uint32]
	collectives column[uint32]
	nodes       column[Node]
	allocations column[Allocation]
	sizes       column[int64]
	count       int
	negative    int

	byCorrelation bool

	arena *arena.Arena
	// spilled is the number of chunks, from the first on, that lie in the scratch file.
	spilled int
	// mapped is the arena if any chunk lies there, and otherwise nil.
	mapped *arena.Arena
}

// NewList returns an empty list that spills along with the trace.
func (t *Trace) NewList() List { return List{arena: t.Arena} }

func (l *List) clear() { *l = List{arena: l.arena} }

// Add appends a record. A negative duration is counted, and stored as 0.
func (l *List) Add(r Record) {
	added := l.Grow()
	*added = r
	l.Settle(added)
}

// Grow appends a zero record for the caller to fill in place. Call Settle afterwards.
func (l *List) Grow() *Record {
	last := len(l.chunks) - 1
	if last < 0 || len(l.chunks[last]) == chunkSize {
		l.addChunk()
		last++
	}
	chunk := &l.chunks[last]
	n := len(*chunk)
	*chunk = (*chunk)[:n+1]
	l.count++
	return &(*chunk)[n]
}

func (l *List) addChunk() {
	l.chunks = append(l.chunks, l.newChunk()[:0])
	l.details, l.nodes = append(l.details, nil), append(l.nodes, nil)
	l.allocations, l.sizes = append(l.allocations, nil), append(l.sizes, nil)
	l.collectives = append(l.collectives, nil)
}

// newChunk returns zero records. A list that spills uses the memory of its last chunk again.
func (l *List) newChunk() []Record {
	count := len(l.chunks)
	if count == 0 {
		return make([]Record, chunkSize)
	}
	if last := l.chunks[count-1]; l.arena.Spilling() {
		l.spillChunks(count)
		if l.spilled == count {
			clear(last)
			return last
		}
	}
	return arena.OnHeap[Record](chunkSize) // A list that has filled one chunk will fill the next.
}

// Settle finishes a record from Grow. It counts a negative duration, and stores it as 0.
func (l *List) Settle(r *Record) {
	if r.Dur < 0 {
		r.Dur = 0
		l.negative++
	}
}

// A column holds one more value for each record of a List. Few traces have such values, so they
// lie outside the records, in chunks that are nil until a record has one.
type column[V any] [][]V

// set sets the value of the last record of l.
func (c column[V]) set(l *List, value V) {
	last := len(l.chunks) - 1
	if c[last] == nil {
		c[last] = make([]V, chunkSize)
	}
	c[last][len(l.chunks[last])-1] = value
}

func (c column[V]) at(ref Ref) (value V) {
	if chunk := c[ref.chunk()]; chunk != nil {
		return chunk[ref.index()]
	}
	return value
}

// SetDetail gives the last record a number whose meaning depends on the list. Trace.InputsOf,
// Trace.KernelOf and Trace.HintOf read those of operators, launches and device work.
func (l *List) SetDetail(detail uint32) { l.details.set(l, detail) }

// Detail returns what SetDetail gave the record at ref, or 0.
func (l *List) Detail(ref Ref) uint32 { return l.details.at(ref) }

// SetSize gives the last record, which is a copy or a memset, its size in bytes.
func (l *List) SetSize(bytes int64) { l.sizes.set(l, bytes) }

// Size returns what SetSize gave the record at ref, or 0.
func (l *List) Size(ref Ref) int64 { return l.sizes.at(ref) }

// Places returns a number that is above the Ref of every record.
func (l *List) Places() int { return len(l.chunks) * chunkSize }

// Join moves the records of other to the end of l.
func (l *List) Join(other *List) {
	if other.spilled > 0 {
		l.spillChunks(len(l.chunks))
		l.spilled = len(l.chunks) + other.spilled
	}
	l.chunks = append(l.chunks, other.chunks...)
	l.details = append(l.details, other.details...)
	l.collectives = append(l.collectives, other.collectives...)
	l.nodes = append(l.nodes, other.nodes...)
	l.allocations = append(l.allocations, other.allocations...)
	l.sizes = append(l.sizes, other.sizes...)
	l.count += other.count
	l.negative += other.negative
	other.clear()
	l.Spill()
}

// Len returns the number of records.
func (l *List) Len() int { return l.count }

// Negative returns how many records came with a negative duration.
func (l *List) Negative() int { return l.negative }

// At returns the record at ref.
func (l *List) At(ref Ref) (r *Record) {
	r = &l.chunks[ref>>chunkBits][ref%chunkSize]
	if l.mapped != nil {
		l.mapped.TouchAt(unsafe.Pointer(r))
	}
	return
}

// All yields the records in file order.
func (l *List) All() iter.Seq2[Ref, *Record] {
	return func(yield func(Ref, *Record) bool) {
		for c, chunk := range l.chunks {
			arena.TouchAll(l.mapped, chunk)
			for i := range chunk {
				if !yield(Ref(c<<chunkBits|i), &chunk[i]) {
					return
				}
			}
		}
	}
}

// Drain yields the records in file order and empties the list, freeing each
// chunk as it goes so that moving records does not double their memory.
func (l *List) Drain() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		chunks := l.chunks
		l.clear()
		for c := range chunks {
			arena.TouchAll(l.arena, chunks[c])
			for _, r := range chunks[c] {
				if !yield(r) {
					return
				}
			}
			chunks[c] = nil
		}
	}
}
