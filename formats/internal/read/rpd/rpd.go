// Package rpd reads the SQLite database of rocmProfileData. Its tables have the same prefix as
// those of rocpd, but the two formats are different.
package rpd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/aftertrace/aftertrace/formats/internal/read/assemble"
	"github.com/aftertrace/aftertrace/formats/internal/read/sqlite"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// Is reports whether db is an rpd database.
func Is(db *sqlite.DB) bool { return db.Table("rocpd_op") != nil }

type reader struct {
	*assemble.Builder
	db                 *sqlite.DB
	strings, arguments *sqlite.Strings
	callers            trace.IDMap[caller] // by the id of a call
	callOf             trace.IDMap[int64]  // by the id of an op
	callsCUDA          bool
}

// Read adds the events of db.
func Read(db *sqlite.DB, b *assemble.Builder) error {
	r := &reader{Builder: b, db: db, strings: db.Table("rocpd_string").Strings("string")}
	r.callers.Arena, r.callOf.Arena = b.Trace.Arena, b.Trace.Arena
	// From version 3 of the schema, arguments have a table of their own.
	r.arguments = cmp.Or(db.Table("rocpd_ustring"), db.Table("rocpd_string")).Strings("string")
	for _, step := range []func() error{r.readAPI, r.readLinks, r.readOps} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// Ignores reports whether a timed table is safely left unread. The monitor samples clocks and
// power, and what scripts add to a file afterwards is derived from its events.
func Ignores(table string) bool { return table == "rocpd_monitor" || strings.HasPrefix(table, "ext_") }

// readAPI adds what ran on the host.
func (r *reader) readAPI() error {
	var span assemble.Span
	var id, pid, tid, nameID, argumentsID int64
	columns := []sqlite.Column{
		sqlite.Start(&span), sqlite.End(&span), sqlite.Int("id", &id), sqlite.Int("pid", &pid),
		sqlite.Int("tid", &tid),
		sqlite.Int("apiName_id", &nameID), sqlite.Int("args_id", &argumentsID).Optional(),
	}
	return r.db.Events("rocpd_api").Scan(columns, func() error {
		name, err := r.strings.Name("call", nameID)
		if err != nil {
			return err
		}
		switch {
		case isTracerOverhead(name):
			return nil
		case isRuntimeCall(name):
			r.callsCUDA = r.callsCUDA || strings.HasPrefix(name, "cu")
			*r.callers.Slot(0, id) = caller{pid, true}
			r.Process(pid).Call(r.Name(name), tid, span, id)
			return r.Err()
		case span.Duration() == 0: // a mark
			return nil
		case name == "UserMarker":
			if name, err = r.arguments.Text(argumentsID); err != nil {
				return err
			}
		}
		r.Process(pid).Range(name, tid, span, 0)
		return r.Err()
	})
}

// isTracerOverhead reports whether a row only times the tracer's own writing.
func isTracerOverhead(name string) bool {
	marks := []string{"::writeRows", "_activity_callback", "DataSource::", "rpdflush"}
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(name, mark) })
}

// isRuntimeCall reports whether name is a function of HIP, HSA or CUDA. A capital after the prefix
// tells those from a library's functions, such as hipblasSgemm.
func isRuntimeCall(name string) bool {
	for _, prefix := range []string{"hip", "__hip", "cuda", "cu"} {
		rest, hasPrefix := strings.CutPrefix(name, prefix)
		if hasPrefix && strings.IndexFunc(rest, unicode.IsUpper) == 0 {
			return true
		}
	}
	return strings.HasPrefix(name, "hsa_")
}

// A caller is the process that made a call.
type caller struct {
	pid     int64
	isKnown bool
}

func (r *reader) readLinks() error {
	var call, op int64
	links := 0
	columns := []sqlite.Column{sqlite.Int("api_id", &call), sqlite.Int("op_id", &op)}
	return r.db.Table("rocpd_api_ops").Scan(columns, func() error {
		*r.callOf.Slot(0, op) = call
		links++
		return r.Trace.CheckEvents(links)
	})
}

// readOps adds what ran on devices. As in the file's own summary, an op without a description is
// named for its type.
func (r *reader) readOps() error {
	var span assemble.Span
	var id, device, queue, sequence, typeID, descriptionID int64
	columns := []sqlite.Column{
		sqlite.Start(&span), sqlite.End(&span), sqlite.Int("id", &id), sqlite.Int("gpuId", &device),
		sqlite.Int("queueId", &queue).Optional(),
		sqlite.Int("sequenceId", &sequence).Optional(), sqlite.Int("opType_id", &typeID),
		sqlite.Int("description_id", &descriptionID),
	}
	return r.db.Table("rocpd_op").Scan(columns, func() error {
		opType, err := r.strings.Text(typeID)
		if err != nil {
			return err
		}
		if strings.HasPrefix(opType, "kfd_") { // the driver's page faults, migrations and evictions
			return nil
		}
		description, err := r.strings.Text(descriptionID)
		if err != nil {
			return err
		}
		kind, known := kindOf(opType)
		if !known {
			r.Unread(fmt.Sprintf("the type of op %q", opType), span)
			return nil
		}
		on := assemble.Stream{Device: device, Stream: queue}
		if r.callsCUDA || isCUPTIType(opType) {
			// NVIDIA's tracer writes the context as the queue, and the stream as the sequence.
			on.Stream = sequence
		}
		if kind == trace.Copy {
			on.Engine = opType
		}
		call := r.callOf.Find(0, id)
		from := r.callers.Find(0, call)
		if !from.isKnown {
			call = 0
		}
		process := r.Process(from.pid)
		process.Work(kind, r.Name(cmp.Or(description, opType, "[unnamed kernel]")), on, span, call)
		return r.Err()
	})
}

// isCUPTIType reports whether a type of op is spelled as only NVIDIA's tracer spells it.
func isCUPTIType(opType string) bool {
	return slices.Contains([]string{"ConcurrentKernel", "Kernel", "Memcpy", "Memset"}, opType)
}

// opTypes has a word of each type of op, as ROCm's and NVIDIA's tracers spell them. A Task is a
// kernel of a replayed graph.
var opTypes = []struct {
	word string
	kind trace.Kind
}{
	{"Kernel", trace.Kernel}, {"KERNEL", trace.Kernel}, {"Task", trace.Kernel},
	{"Copy", trace.Copy}, {"COPY", trace.Copy}, {"Memcpy", trace.Copy},
	{"Fill", trace.Memset}, {"Memset", trace.Memset},
	{"UserMarker", trace.DeviceAnnotation},
	{"Barrier", trace.Sync}, {"Marker", trace.Sync}, {"Wait", trace.Sync},
}

func kindOf(opType string) (kind trace.Kind, known bool) {
	for _, t := range opTypes {
		if strings.Contains(opType, t.word) {
			return t.kind, true
		}
	}
	return trace.Kernel, opType == ""
}
