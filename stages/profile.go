package stages

import (
	"context"
	"strconv"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/internal/events/parquetfile"
	"github.com/aftertrace/aftertrace/internal/finding"
	"github.com/aftertrace/aftertrace/pipeline"
)

// WithProfile returns a stage that is given the trace's profile. The stages of a job that have the
// same options, Table among them, share one parse and its memory, so run must not change the
// profile. opts.Limits.Memory is replaced by the job's share of the runner's memory, if that has a
// limit. The share grows while memory is free, and after that the events go to opts.Scratch.
//
// The trace's findings and origin go into the manifest. run is also called for a trace that gave no
// numbers.
func WithProfile(
	name string,
	opts formats.Options, run func(context.Context, *pipeline.Job, *formats.Profile) error,
) pipeline.Stage {
	return limited(pipeline.Stage{
		Name: name, Inspects: true, Shares: opts,
		Memory: profileSize,
		Scratch: func(files []pipeline.File) int64 {
			if size := profileSize(files); opts.Limits.Memory > 0 && size > opts.Limits.Memory {
				return unpackedSize(files) + 2*size // A scratch file never uses its room again.
			}
			return unpackedSize(files)
		},
		Run: func(ctx context.Context, job *pipeline.Job) error {
			shared, err := job.Shared(func() (any, error) { return readProfile(ctx, job, opts) })
			if err != nil {
				return err
			}
			profile := shared.(*formats.Profile)
			reportProfile(ctx, job, profile, opts.Limits)
			return run(ctx, job, profile)
		},
	}, opts.Limits)
}

// profileSize returns about how many bytes the events of a trace take in memory. One
// without Python frames needs up to a quarter of its size.
func profileSize(files []pipeline.File) int64 { return 8<<20 + contentSize(files)/4 }

func readProfile(
	ctx context.Context, job *pipeline.Job, opts formats.Options,
) (profile *formats.Profile, err error) {
	opts.Limits, opts.Share = withinShare(job, opts.Limits)
	if memory := opts.Limits.Memory; opts.Share != nil && job.Has(eventsName) {
		// The share covers that stage's buffers too.
		opts.Limits.Memory = max(memory-parquetfile.Memory, memory/4, 1)
	}
	if files := job.Files(); isFolder(files) {
		profile, err = formats.ReadFolder(ctx, byName(files), opts)
	} else {
		profile, err = formats.Read(ctx, job.Key(), files[0].SectionReader, opts)
	}
	if mayFitInAllMemory(job, err == nil && profile.NeedsMemory(), err) {
		return nil, pipeline.ErrNeedsMemory
	}
	if err != nil {
		return nil, err
	}
	if unfinished := formats.CheckJournals(job.Source()); unfinished != nil {
		profile.Table.Findings = append(profile.Table.Findings, *unfinished)
	}
	return profile, nil
}

func reportProfile(
	ctx context.Context, job *pipeline.Job, profile *formats.Profile, limits formats.Limits,
) {
	job.Describe(profile.Origin)
	if limit, need := profile.Exceeded(); limit != "" {
		job.Record("exceeded", limit)
		job.Record("need", strconv.FormatInt(need, 10))
	}
	table := profile.Table
	partial := finding.Has(table.Findings, finding.Truncated)
	if table.SelfCPU == nil {
		partial = !needsNoNumbers(ctx, job, limits)
	}
	for _, f := range table.Findings {
		job.Report(f, partial)
	}
	if profile.Whole() && !isFolder(job.Files()) {
		job.Whole()
	}
}
