package trace

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
)

// The records of a trace that spills, and their indexes, lie in a scratch file. What stays in
// memory is a window of mapped pages, and a byte for each record to find it by.
const (
	spilledPart = EventCost // of the records' cost, one part in this many stays in memory
	// The window is a part of the limit, within bounds. It costs twice its size, since indexes are
	// mapped along with the records that it counts.
	windowPart                    = 8
	smallestWindow, largestWindow = 512 << 10, 64 << 20
	leastForSpilling              = windowPart * smallestWindow
)

// A Share is a part of some larger memory, which may grow while a trace is read.
type Share interface {
	// GrowMemory reports whether the share has grown by this many bytes. It does not wait.
	GrowMemory(bytes int64) bool
	// Progress is called now and then while a spilled trace is analysed.
	Progress()
}

// A Budget counts the memory that one trace takes against Limits.Memory. When the limit is reached
// it first tries to grow its share, then to spill the records, and only then refuses. It is safe for
// concurrent use.
type Budget struct {
	// These two may be nil. They must be set before the first use.
	Arena *arena.Arena
	Share Share

	limit atomic.Int64
	// events and besides are the costs of records: of those that readers count, and of the rest.
	events, besides atomic.Int64
	// others is the cost of all that cannot spill.
	others atomic.Int64
	window atomic.Int64 // 0 until the records spill

	mu sync.Mutex // held while the budget makes room
	// isShared says that goroutines read the records, which therefore cannot be moved.
	isShared atomic.Bool
}

// NewBudget returns a budget of limit bytes. A limit of 0 is none.
func NewBudget(limit int64) *Budget {
	b := &Budget{}
	b.limit.Store(limit)
	return b
}

// Take counts n more bytes that must stay in memory. It returns a LimitError if that is too many,
// or the error of the scratch file.
func (b *Budget) Take(n int64) error {
	b.others.Add(n)
	return b.check()
}

// TakeSpillable is Take for what lies in a List, and so can spill.
func (b *Budget) TakeSpillable(n int64) error {
	b.besides.Add(n)
	return b.check()
}

// Return undoes Take.
func (b *Budget) Return(n int64) { b.others.Add(-n) }

// Others returns the bytes that must stay in memory.
func (b *Budget) Others() int64 { return b.others.Load() }

// Spillable returns the cost of the records, whether or not they have spilled.
func (b *Budget) Spillable() int64 { return b.events.Load() + b.besides.Load() }

func (b *Budget) used() int64 {
	if window := b.window.Load(); window > 0 {
		return b.usedIfSpilled(window)
	}
	return b.Others() + b.Spillable()
}

func (b *Budget) usedIfSpilled(window int64) int64 {
	return b.Others() + b.Spillable()/spilledPart + 2*window
}

func (b *Budget) fits() bool {
	limit := b.limit.Load()
	return limit == 0 || b.used() <= limit
}

func (b *Budget) check() error {
	if b.fits() {
		return b.Arena.Err()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.fits() || b.grow() { // Another goroutine may have made room meanwhile.
		return nil
	}
	limit := b.limit.Load()
	window := min(limit/windowPart, largestWindow)
	spillingHelps := limit >= leastForSpilling && b.usedIfSpilled(window) <= limit
	if b.isShared.Load() || b.Arena.Spilling() || !spillingHelps || !b.Arena.CanSpill() {
		return &LimitError{Field: MemoryLimit, Limit: limit, Used: b.used(), NoDisk: b.lacksDisk()}
	}
	if err := b.Arena.Spill(window); err != nil {
		return err
	}
	b.window.Store(window)
	return nil
}

// lacksDisk reports whether the records are most of the memory, and have no place to spill to.
func (b *Budget) lacksDisk() bool {
	return b.Arena != nil && !b.Arena.CanSpill() && b.Spillable() > b.Others()
}

func (b *Budget) grow() bool {
	const leastGrowth = 4 << 20
	growth := max(b.used()-b.limit.Load(), leastGrowth)
	if b.Share == nil || !b.Share.GrowMemory(growth) {
		return false
	}
	b.limit.Add(growth)
	return true
}

// Need returns the least limit that would do for these costs.
func (b *Budget) Need(spillable, others float64) float64 {
	if !b.Arena.CanSpill() {
		return spillable + others
	}
	resident := others + spillable/spilledPart
	withWindow := min(resident*windowPart/(windowPart-2), resident+2*largestWindow)
	return min(spillable+others, max(withWindow, leastForSpilling))
}

// CheckEvents returns an error if holding n records would pass a limit. It is safe for concurrent
// use.
func (t *Trace) CheckEvents(n int) error {
	if n > t.Limits.Events {
		return &LimitError{Field: EventsLimit, Limit: int64(t.Limits.Events)}
	}
	t.Budget.events.Store(int64(n) * EventCost)
	return t.Budget.check()
}

// OutOfMemory returns the LimitError in err if it is about Limits.Memory, or else nil.
func OutOfMemory(err error) *LimitError {
	exceeded, ok := errors.AsType[*LimitError](err)
	if !ok || exceeded.Field != MemoryLimit {
		return nil
	}
	return exceeded
}

// Extrapolate sets Need from the share of the work that had been done, unless it is set.
func (e *LimitError) Extrapolate(b *Budget, done, all int64) {
	if e.Need == 0 && done > 0 {
		scale := float64(max(all, done)) / float64(done)
		e.Estimate(b.Need(scale*float64(b.Spillable()), scale*float64(b.Others())))
	}
}

// Estimate sets Need to a little more than bytes. A second refusal costs the user more than a
// generous figure does.
func (e *LimitError) Estimate(bytes float64) {
	const margin = 1.1
	e.Need = int64(min(max(bytes, float64(e.Used))*margin, MaxTime))
}
