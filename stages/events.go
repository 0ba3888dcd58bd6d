package stages

import (
	"context"
	"io"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/internal/events"
	"github.com/aftertrace/aftertrace/internal/events/parquetfile"
	"github.com/aftertrace/aftertrace/internal/storage/layout"
	"github.com/aftertrace/aftertrace/pipeline"
)

// eventsVersion must be raised whenever the content of events.parquet changes for some trace.
const eventsVersion = 1

const eventsName = "events"

// Events returns the stage that stores events.parquet, which has a row for each event of the trace.
// Given the options of Table, it shares that stage's parse and has its categories.
func Events(opts TableOptions) pipeline.Stage {
	run := func(_ context.Context, job *pipeline.Job, profile *formats.Profile) error {
		if hasNumbers := profile.Table.SelfCPU != nil; !hasNumbers {
			return nil
		}
		rules, err := chooseRules(job, profile, opts.Categories)
		if err != nil {
			return err
		}
		return job.Write(layout.Events, func(dst io.Writer) error {
			w := parquetfile.NewWriter(dst, events.Columns(false))
			for row := range profile.EventRows(job.Key(), rules) {
				if err := w.Write(row); err != nil {
					return err
				}
			}
			return w.Close()
		})
	}
	stage := WithProfile(eventsName, opts.Read, run)
	stage.Version = eventsVersion
	forProfile := stage.Memory
	stage.Memory = func(files []pipeline.File) int64 { return forProfile(files) + parquetfile.Memory }
	return stage
}
