package formats

import (
	"errors"

	"github.com/dustin/go-humanize"

	"github.com/aftertrace/aftertrace/formats/internal/read"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/finding"
)

// A Finding is something wrong with a trace, and what to do about it. It has a Code, which
// docs/findings.md lists, and a Message.
type Finding = finding.Finding

const killedWorker = "If this profiled vLLM: it runs the model in a worker process. The profiler " +
	"did record that worker, but writes only on a normal exit, and vLLM killed the worker before " +
	"the data was written. Run again with VLLM_ENABLE_V1_MULTIPROCESSING=0, and note that this " +
	"changes the performance being measured."

func emptyFinding(what string, fromROCm bool) Finding {
	if fromROCm {
		return finding.New(finding.Empty,
			"%s. %s Otherwise check that the program launches a kernel and exits normally.",
			what, killedWorker)
	}
	return finding.New(finding.Empty,
		"%s. Check that work ran between the profiler's start and stop, that its schedule "+
			"reached an active step, and that the process was not killed before it wrote the "+
			"trace; then profile again.", what)
}

func truncatedFinding(t *trace.Trace) Finding {
	lost := ""
	if t.Header.Kineto {
		lost = " Kernels come last in a PyTorch trace, so device time is lost first."
	}
	return finding.New(finding.Truncated,
		"The trace is cut short; its %d whole events are counted, so the totals may be too "+
			"low.%s Check for a full disk or an unfinished copy, and let the process finish its "+
			"dump before it is stopped.", t.Len()+t.Frames, lost)
}

// invalidJSONFinding describes damage that was repaired. complete is true if no other finding shows
// a loss. Even then the message vouches only for the events in the file, since lost bytes can leave
// no sign.
func invalidJSONFinding(t *trace.Trace, compressed, complete bool) Finding {
	where := ""
	if compressed {
		where = " of the unzipped text"
	}
	outcome := "All events that the file holds were counted."
	switch {
	case !complete:
		outcome = "It was read past, but see the other findings."
	case t.MayHaveHoles:
		outcome = "It was read past, but lost bytes can leave such damage too, and the totals are " +
			"then too low: if this is a copy, compare it with the original."
	}
	return finding.New(finding.InvalidJSON,
		"The trace has invalid JSON, first at byte %d%s (%s). %s Viewers will refuse the "+
			"file: `aftertrace slim` writes a repaired copy.",
		t.Damage.Offset, where, t.Damage.Kind, outcome)
}

// mergedFinding describes a file with several ranks. The advice depends on whether a tool merged
// several files, or one profiler recorded several processes.
func mergedFinding(t *trace.Trace, ranks int) Finding {
	if read.Named(t.Format).Streamed {
		return finding.New(finding.Merged, "The file holds %d ranks, and the table adds them up. "+
			"For one rank's numbers, use the file that it was merged from.", ranks)
	}
	return finding.New(finding.Merged,
		"The file holds %d ranks, which are the processes that launch device work, and the "+
			"table adds them up. `aftertrace summary` gives the time of each device. For one "+
			"process's table, have the profiler write a file for each.", ranks)
}

func limitFinding(e *trace.LimitError) Finding {
	if e.Field != trace.MemoryLimit {
		return finding.New(finding.LimitExceeded,
			"The trace has %v. If it is genuine, raise the limit on %s and run again, or "+
				"profile fewer steps.", e, e.Field.Counts())
	}
	need := "more"
	if e.Need > 0 {
		need = "about " + humanize.IBytes(uint64(e.Need))
	}
	f := finding.New(finding.LimitExceeded,
		"The memory limit leaves %s for this trace, and it needs %s. If it is genuine, raise "+
			"that limit and run again, or profile fewer steps.", humanize.IBytes(uint64(e.Limit)), need)
	if e.NoDisk {
		f.Message += " With a scratch folder on a disk, on Linux, it would need much less."
	}
	return f
}

// refusal returns the finding for an error that leaves no numbers. It returns false if the error is
// not the trace's fault.
func refusal(err error, format *read.Format) (Finding, bool) {
	if limit, ok := errors.AsType[*trace.LimitError](err); ok {
		return limitFinding(limit), true
	}
	if corrupt, ok := errors.AsType[*trace.CorruptError](err); ok {
		return finding.New(finding.Corrupt,
			"The trace is corrupt: %v. No number from it could be trusted. This happens when "+
				"two processes write one path, or a copy goes wrong: give each rank its own file "+
				"name, or copy the file again.", corrupt), true
	}
	if errors.Is(err, trace.ErrNotTrace) {
		return finding.New(finding.UnsupportedFormat, "%s", format.Advice()), true
	}
	return Finding{}, false
}
