package pipeline

import (
	"context"
	"io"
	"io/fs"
	"slices"

	"github.com/aftertrace/aftertrace/internal/storage/store"
)

// A File is a file of a trace. A trace is one file with no Name, or a folder of files named by
// their path in it.
type File struct {
	Name string
	*io.SectionReader
}

// A Job is one stage's view of a trace. The runner commits what the stage wrote if the stage
// succeeds, and discards it otherwise.
//
// Its methods must be called from one goroutine. The exceptions are Progress, GrowMemory and the
// readers of Files, which are safe for concurrent use.
type Job struct {
	stage  string
	task   *task
	plan   *plan
	share  *share
	memory *reservation
	ctx    context.Context // of the stage, and of its uploads until they are committed
	relay  relay

	outputs  []*output
	crc      *uint32
	settings map[string]string
	findings []Finding
	partial  bool
	whole    bool
	origin   *Origin
}

// Key returns the trace's path below the destination.
func (j *Job) Key() string { return j.plan.slot.key }

// Files returns new readers of the trace.
func (j *Job) Files() []File { return j.task.source.readers(j.ctx) }

// Source returns the folder that the trace was found in, and its name there.
func (j *Job) Source() (folder fs.FS, name string) { return j.task.request.sourceFolder(j.ctx) }

// Has reports whether the named stage runs in this job, or has run before.
func (j *Job) Has(stage string) bool {
	_, kept := j.plan.draft.Stages[stage]
	return kept || j.plan.todo.named(stage) != nil
}

// NeedsInspection reports whether this stage should find out where the trace comes from and whether
// it is whole, because no stage with Inspects set has run or will run. It is false in a job of
// Runner.Rescue.
func (j *Job) NeedsInspection() bool {
	inspects := func(s *Stage) bool { return s.Inspects && j.Has(s.Name) }
	return !j.task.request.rescue && !slices.ContainsFunc(j.task.runner.stages, inspects)
}

// Memory returns the bytes that the stage may hold, or 0 if there is no limit. If all is true,
// returning ErrNeedsMemory would get it no more.
func (j *Job) Memory() (bytes int64, all bool) { return j.share.size(), j.share.allMemory }

// GrowMemory adds bytes to what the stage may hold, and reports whether it could. It never waits,
// and takes no memory that another job is waiting for.
func (j *Job) GrowMemory(bytes int64) bool { return j.share.grow(j.memory, bytes) }

// Shared returns the value that Stage.Shares names. The first stage to ask calls build, and the
// others wait for its result. They use the value concurrently, so none may change it.
func (j *Job) Shared(build func() (any, error)) (any, error) {
	// The stall timer runs while this stage builds the value, but not while it waits for another.
	timer := j.relay.handTo(nil)
	defer j.relay.handTo(timer)
	return j.share.get(j.ctx, func() (any, error) {
		j.relay.handTo(timer)
		return build()
	})
}

// Progress tells the runner that the stage is still working. Reading the trace and writing an
// output do so too. A stage that does none of these for Config.StallTimeout is cancelled.
func (j *Job) Progress() { j.relay.progress() }

// Earlier returns the result of this stage's last run on the trace, so that it can keep a setting
// from that. There is none in the first run, nor in a forced job that is not a refresh.
func (j *Job) Earlier() (StageResult, bool) { return j.EarlierOf(j.stage) }

// EarlierOf is like Earlier, for the stage of this name.
func (j *Job) EarlierOf(stage string) (StageResult, bool) {
	event := j.task.request.event
	if event.Force && !event.Refresh {
		return StageResult{}, false
	}
	for _, record := range j.plan.slot.records() {
		if result, ran := record.Stages[stage]; ran {
			return result, true
		}
	}
	return StageResult{}, false
}

// ReadStored returns a small file that an earlier job has stored in the trace's side folder.
func (j *Job) ReadStored(name string) ([]byte, error) {
	if !isOutputName(name) {
		return nil, permanentf("%q cannot be the name of an output", name)
	}
	return store.ReadFile(j.ctx, j.task.dest, j.plan.slot.file(name))
}

// Record adds a setting that the stage chose for this trace to its Settings in the manifest.
func (j *Job) Record(name, value string) { j.settings[name] = value }

// Report records a finding. If partial is true, the finding means that some of the trace's numbers
// are missing, and the stage's status becomes Partial.
func (j *Job) Report(f Finding, partial bool) {
	j.findings = append(j.findings, f)
	j.partial = j.partial || partial
}

// Whole records that the trace is complete. Unless some stage calls it, a file that is still open
// for writing is not stored.
func (j *Job) Whole() { j.whole = true }

// Describe records where the trace comes from.
func (j *Job) Describe(o Origin) { j.origin = &o }
