package trace

import (
	"cmp"
	"errors"
	"fmt"
)

// Limits bound what one input may cost. A zero field takes its default.
type Limits struct {
	Depth       int
	StringBytes int
	Names       int
	Events      int
	Unzipped    int64
	Memory      int64
}

// OrDefaults fills in the zero fields.
func (l Limits) OrDefaults() Limits {
	const mostEvents = 2_000_000_000 // a Ref has 32 bits, and chunks are not all full
	return Limits{
		Depth:       min(cmp.Or(l.Depth, 256), 1_000_000), // deeper recursion would overflow the stack
		StringBytes: cmp.Or(l.StringBytes, 16<<20),
		Names:       cmp.Or(l.Names, 1_000_000),
		Events:      min(cmp.Or(l.Events, 500_000_000), mostEvents),
		Unzipped:    cmp.Or(l.Unzipped, 256<<30),
		Memory:      l.Memory,
	}
}

// NamesError is the error for too many distinct names.
func (l Limits) NamesError() error { return &LimitError{Field: NamesLimit, Limit: int64(l.Names)} }

// StringError is the error for a string that is too long.
func (l Limits) StringError() error {
	return &LimitError{Field: StringLimit, Limit: int64(l.StringBytes)}
}

// A LimitField is the name of a field of Limits.
type LimitField string

// The fields of Limits.
const (
	DepthLimit    LimitField = "Depth"
	StringLimit   LimitField = "StringBytes"
	NamesLimit    LimitField = "Names"
	EventsLimit   LimitField = "Events"
	UnzippedLimit LimitField = "Unzipped"
	MemoryLimit   LimitField = "Memory"
)

// Counts says in words what the limit counts.
func (f LimitField) Counts() string {
	return map[LimitField]string{
		DepthLimit:    "levels of nesting",
		StringLimit:   "bytes in one string",
		NamesLimit:    "distinct names or threads",
		EventsLimit:   "events",
		UnzippedLimit: "bytes when unzipped",
		MemoryLimit:   "bytes to hold in memory",
	}[f]
}

// A LimitError says that the input passed one of the Limits.
type LimitError struct {
	Field LimitField
	Limit int64
	// These are set only for Memory.
	Used int64 // when the limit was passed
	Need int64 // an estimate of the limit that would do, or 0
	// NoDisk says that the records could have spilled, had there been a disk to spill to.
	NoDisk bool
}

func (e *LimitError) Error() string { return fmt.Sprintf("more than %d %s", e.Limit, e.Field.Counts()) }

// ErrCut says that the input ends early. The records read until then are good.
var ErrCut = errors.New("the input ends early")

// A CorruptError says that part of the input is lost, so that no number from it can be trusted.
type CorruptError struct{ Reason string }

func (e *CorruptError) Error() string { return e.Reason }

// Corrupt returns a CorruptError.
func Corrupt(format string, args ...any) error {
	return &CorruptError{Reason: fmt.Sprintf(format, args...)}
}

// ErrNotTrace says that the input is well formed, but holds something else.
var ErrNotTrace = errors.New("not a trace")
