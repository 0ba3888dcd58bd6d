package formats

import (
	"fmt"

	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/finding"
)

// checkGaps looks for signs that bytes are missing from the middle of a file that is still
// readable. orphans is the number of operators that launches name and the trace lacks.
func checkGaps(t *trace.Trace, orphans int) []Finding {
	sign := signOfGap(t, orphans)
	if sign == "" {
		return nil
	}
	return []Finding{finding.New(finding.MissingEvents,
		"Events are missing from the middle of the trace: %s. The totals are too low. "+
			"Copy the file again. If it is the same at its source, the profiler dropped records, "+
			"so profile fewer steps.", sign)}
}

func signOfGap(t *trace.Trace, orphans int) string {
	const mostOrphans = 3 // A few operators may have begun before the profiler did.
	switch {
	case t.BrokenPlaces > 0:
		return fmt.Sprintf("its text is broken in %d places as if bytes were lost there", t.BrokenPlaces)
	case t.Splice > 0:
		return fmt.Sprintf("the event at byte %d is made of parts of two", t.Splice)
	case !t.Header.AsKinetoWrote:
		return "" // A tool has rewritten the file, and may have left out events on purpose.
	case orphans > mostOrphans:
		return fmt.Sprintf("launches name %d operators that are not there", orphans)
	}
	before, after := widestGap(t)
	if before == nil || !lacksLaunches(t, before, after) {
		return ""
	}
	return fmt.Sprintf(
		"the launches between correlations %d and %d are not there, though their operators are",
		before.Correlation, after.Correlation)
}

// widestGap returns the two launches between which the correlations jump more than twice as far as
// anywhere else. It returns nil if no jump stands out.
func widestGap(t *trace.Trace) (before, after *trace.Record) {
	var widest, second int64
	var last *trace.Record
	for _, r := range t.Launches.All() {
		if r.Correlation == 0 {
			continue
		}
		if last != nil {
			gap := r.Correlation - last.Correlation
			second = max(second, min(gap, widest))
			if gap > widest {
				widest, before, after = gap, last, r
			}
		}
		last = r
	}
	if widest/2 <= second {
		return nil, nil
	}
	return before, after
}

// lacksLaunches reports whether several operators between two launches launch nothing, although
// nearly all other calls of those operators do.
func lacksLaunches(t *trace.Trace, before, after *trace.Record) bool {
	const leastOtherCalls, leastLacking = 3, 3
	launching := trace.IDMap[bool]{Arena: t.Arena}
	for _, r := range t.Launches.All() {
		if r.Correlation > before.Correlation && r.Correlation < after.Correlation {
			return false // The launches only stand elsewhere in the file.
		}
		*launching.Slot(t.Rank(r), r.ExternalID()) = true
	}
	type calls struct{ with, without, inGap int }
	byName := make([]calls, len(t.Names))
	for _, r := range t.Operators.All() {
		switch c := &byName[r.Name]; {
		case r.ExternalID() != 0 && launching.Find(t.Rank(r), r.ExternalID()):
			c.with++
		case r.Start > before.Start && r.End() < after.Start:
			c.inGap++
		default:
			c.without++
		}
	}
	lacking := 0
	for _, c := range byName {
		if c.with >= leastOtherCalls && c.without*10 <= c.with {
			lacking += c.inGap
		}
	}
	// Each lost launch has used up a correlation. If the jump is too small for that, the operators
	// just ran on the CPU this time.
	return lacking >= leastLacking && int64(lacking) < after.Correlation-before.Correlation
}
