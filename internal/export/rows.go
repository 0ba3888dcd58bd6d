package export

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/formats/summary"
	"github.com/aftertrace/aftertrace/internal/combine/graphs"
	"github.com/aftertrace/aftertrace/internal/events"
	"github.com/aftertrace/aftertrace/internal/events/parquetfile"
	"github.com/aftertrace/aftertrace/internal/runs"
	"github.com/aftertrace/aftertrace/internal/runs/catalogue"
	"github.com/aftertrace/aftertrace/internal/storage/layout"
	"github.com/aftertrace/aftertrace/internal/storage/store"
)

// Rows writes the events of the traces that a run adds up, and counts them. It leaves out a trace
// that has neither stored events nor a copy, and returns the reasons for those in passedOver.
func (e *Exporter) Rows(
	ctx context.Context, w events.Writer, run Run,
) (count int64, passedOver []error, err error) {
	var labels []byte
	if len(run.Labels) > 0 {
		labels, _ = json.Marshal(run.Labels) // Strings cannot fail.
	}
	captures := &captureCache{run: run.Listed}
	for _, file := range run.Measured() {
		t := run.Listed.TraceOf(file)
		sites, err := captures.sitesFor(ctx, t)
		if err != nil {
			return count, nil, err
		}
		if e.Redactor != nil {
			if err := e.learnForRows(ctx, t); err != nil {
				return count, nil, err
			}
		}
		complete := rowCompleter{run: run.ID, labels: string(labels), file: file, key: t.Key, sites: sites}
		before := count
		err = e.eachRow(ctx, t, func(row *events.Row) error {
			complete.fill(row)
			if e.Redactor != nil {
				e.Redactor.Row(row)
			}
			if count++; count%4096 == 0 && ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return w.Write(row)
		})
		switch {
		case errors.Is(err, fs.ErrNotExist) && count == before:
			passedOver = append(passedOver, err)
		case err != nil:
			return count, nil, err
		}
	}
	return count, passedOver, nil
}

// learnForRows tells the redactor the hosts and users in a trace. If the trace is gone, the names
// in its stored events have to do.
func (e *Exporter) learnForRows(ctx context.Context, t *catalogue.Trace) error {
	e.learnOrigin(t)
	files, err := e.openTrace(ctx, t)
	if err == nil {
		defer files.Close()
		opts := formats.SlimOptions{Limits: e.Options.Limits, Scratch: e.Options.Scratch}
		return e.Redactor.LearnFromTrace(func(w io.Writer) error { return writeSlim(ctx, w, files, opts) })
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	seen := map[string]bool{}
	err = e.eachRow(ctx, t, func(row *events.Row) error {
		if !seen[row.Name] {
			seen[row.Name] = true
			e.Redactor.LearnFrom(row.Name)
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil // Writing the rows reports that there are none.
	}
	return err
}

// A rowCompleter adds to the rows of a trace what only its run tells.
type rowCompleter struct {
	run, labels string
	file        *runs.File
	key         string // empty if the trace is not stored
	sites       map[int64]graphs.Site
}

func (c *rowCompleter) fill(row *events.Row) {
	row.Run, row.Labels, row.Trace = c.run, c.labels, cmp.Or(c.key, c.file.Name)
	if row.Rank == events.None && c.file.Rank != nil {
		row.Rank = int64(*c.file.Rank)
	}
	if site, isExplained := c.sites[row.GraphSlot]; isExplained {
		row.Operator, row.Module, row.InputShapes = site.Operator, site.Module, site.Shapes
	}
}

// eachRow visits the trace's stored events if it has them, and otherwise reads the trace.
func (e *Exporter) eachRow(
	ctx context.Context, t *catalogue.Trace, visit func(*events.Row) error,
) error {
	var rules summary.Rules
	if t.IsStored() {
		files, err := t.Files(ctx)
		if err != nil {
			return err
		}
		if stored, ok := files.File(layout.Events); ok {
			return e.eachStoredRow(ctx, files.Folder.Store, stored.Key, visit)
		}
		// These are the rules that the stored summary has its categories from.
		rules, err = summary.ParseRules([]byte(files.Stages["table"].Settings["categories"]))
		if err != nil {
			return fmt.Errorf("%s: %w", t.Name, err)
		}
	}
	profile, err := e.readProfile(ctx, t)
	if err != nil {
		return err
	}
	for row := range profile.EventRows(t.Name, rules) {
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

func (e *Exporter) eachStoredRow(
	ctx context.Context, from store.Store, key string, visit func(*events.Row) error,
) error {
	source, err := store.Inspect(ctx, from, key, nil)
	if err != nil {
		return err
	}
	files, err := source.Open(ctx, e.Options.Scratch)
	if err != nil {
		return err
	}
	defer files.Close()
	var visitErr error
	err = parquetfile.Read(files.List[0].SectionReader, func(row *events.Row) error {
		visitErr = visit(row)
		return visitErr
	})
	if err != nil && visitErr == nil {
		err = fmt.Errorf("cannot read %s: %w; see what `aftertrace verify` says of it",
			source.Location(), err)
	}
	return files.Conclude(err)
}

func (e *Exporter) readProfile(
	ctx context.Context, t *catalogue.Trace,
) (p *formats.Profile, err error) {
	files, err := e.openTrace(ctx, t)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	if isFolder(files) {
		p, err = formats.ReadFolder(ctx, files.ByName(), e.Options)
	} else {
		p, err = formats.Read(ctx, t.Name, files.List[0].SectionReader, e.Options)
	}
	if err := files.Conclude(err); err != nil {
		return nil, err
	}
	if p.Table.SelfCPU == nil {
		reason := p.Table.Findings[0]
		return nil, fmt.Errorf("%s: %s: %s", t.Name, reason.Code, reason.Message)
	}
	return p, nil
}

// A captureCache explains graph kernels by the captures of a run. Its ranks often share captures,
// so it keeps those that it read last.
type captureCache struct {
	run     *catalogue.Run
	traces  []*catalogue.Trace
	library graphs.Library
}

// sitesFor returns the sites of a trace's graph kernels, by their events.Row.GraphSlot.
func (c *captureCache) sitesFor(
	ctx context.Context, t *catalogue.Trace,
) (map[int64]graphs.Site, error) {
	captures := c.run.CapturesOf(t)
	if len(captures) == 0 {
		return nil, nil
	}
	if !slices.Equal(captures, c.traces) {
		var records []*graphs.Record
		for _, capture := range captures {
			record, err := graphRecord(ctx, capture)
			if err != nil {
				return nil, err
			}
			records = append(records, record)
		}
		c.traces, c.library = captures, graphs.NewLibrary(records...)
	}
	record, err := graphRecord(ctx, t)
	if err != nil {
		return nil, err
	}
	return c.library.SitesBySlot(record), nil
}

func graphRecord(ctx context.Context, t *catalogue.Trace) (*graphs.Record, error) {
	s, err := t.Summary(ctx)
	if err != nil {
		return nil, err
	}
	return graphs.Decode(s.GraphRecord)
}
