// Package trace holds the compact records that every reader yields. The table, the findings and the
// summary all read these records, so each is written once for all formats.
package trace

// Kind says what a record measures.
type Kind uint8

// The kinds of record.
const (
	Operator         Kind = iota // host: an operator, or any event of a trace without categories
	Annotation                   // host: a range that the program named
	Launch                       // host: a call into the device's runtime or driver
	Overhead                     // host: the profiler's own work
	Kernel                       // device
	Copy                         // device
	Memset                       // device
	Sync                         // device: a wait, which PyTorch counts as device time
	NestingOp                    // device: a TPU op, which can contain other ops
	DeviceAnnotation             // device: an Annotation mirrored on a stream
	HostMemory                   // instant: an allocation or a release of host memory
	DeviceMemory                 // instant: an allocation or a release of device memory
	Begin                        // half of a range, until it is paired
	End                          // the other half
	Module                       // host: the Python frame of an nn.Module's call, named by its class
)

// MaxTime bounds times and durations, so that a start plus a duration fits in an int64.
const MaxTime = 1<<62 - 1

// A Record is one event. Times are nanoseconds. It holds no pointer, so the
// garbage collector never scans the millions that a trace has.
type Record struct {
	Start       int64
	Dur         int64
	value       int64  // by kind: see ExternalID, Bytes and Self
	Correlation int64  // ties a launch to its device work
	Name        uint32 // index into Trace.Names
	place       uint32 // track<<8 | kind
}

// maxTracks is what fits in Record.place.
const maxTracks = 1 << 24

// Place sets the record's kind and its index into Trace.Tracks.
func (r *Record) Place(kind Kind, track uint32) { r.place = track<<8 | uint32(kind) }

// Kind returns what the record measures.
func (r *Record) Kind() Kind { return Kind(r.place) }

// Track returns the record's index into Trace.Tracks.
func (r *Record) Track() uint32 { return r.place >> 8 }

// ExternalID returns Kineto's "External id", or 0 if the record has none. It identifies an operator
// or an annotation. On a launch or on device work it names the operator that owns the record.
// Memory instants and a NestingOp have no such id, and the result means nothing for them.
func (r *Record) ExternalID() int64 { return r.value }

// SetExternalID sets what ExternalID returns.
func (r *Record) SetExternalID(id int64) { r.value = id }

// Bytes returns the size of a HostMemory or DeviceMemory instant. It is negative for a release.
func (r *Record) Bytes() int64 { return r.value }

// SetBytes sets what Bytes returns.
func (r *Record) SetBytes(bytes int64) { r.value = bytes }

// End returns the time at which the record ends.
func (r *Record) End() int64 { return r.Start + r.Dur }

// Self returns a device record's duration less that of the work nested in it.
func (r *Record) Self() int64 {
	if r.Kind() == NestingOp {
		return r.Dur - r.value
	}
	return r.Dur
}

// addNested notes that another op runs inside a NestingOp for the given time.
func (r *Record) addNested(time int64) { r.value = min(r.Dur, r.value+time) }

// Occupies reports whether the record keeps a device busy, as opposed to waiting or labelling.
func (r *Record) Occupies() bool {
	k := r.Kind()
	return k == Kernel || k == Copy || k == Memset || k == NestingOp
}

// IsLaunched reports whether the record is device work or a wait, which a launch with its
// Correlation asks for.
func (r *Record) IsLaunched() bool { return r.Kind() >= Kernel && r.Kind() <= Sync }

// IsZeroed reports whether the record is device work whose start and duration are both 0. Some
// profilers write that for work that they failed to time.
func (r *Record) IsZeroed() bool { return r.Start == 0 && r.Dur <= 0 && r.Occupies() }
