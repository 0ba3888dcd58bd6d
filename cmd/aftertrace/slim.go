package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/internal/compress/codec"
	"github.com/aftertrace/aftertrace/internal/export/redact"
	"github.com/aftertrace/aftertrace/internal/finding"
	"github.com/aftertrace/aftertrace/internal/storage/store"
)

type slimFlags struct {
	readFlags
	out    string
	redact bool
	keep   formats.SlimOptions
}

func (a *app) slimCommand() *cobra.Command {
	var flags slimFlags
	cmd := &cobra.Command{
		Use:   "slim SOURCE -o OUT",
		Short: "Shrink and repair a trace for Perfetto",
		Long: `Write a gzipped, strictly valid copy of a trace without its Python frames.
It can be cut to some steps or to a range of time. A kernel stays with the step that launched it.`,
		Example: `  aftertrace slim rank0.pt.trace.json -o small.json.gz
  aftertrace slim rank0.pt.trace.json -o steps.json.gz --steps 10-12`,
		Args: needs(1, 1, "one SOURCE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.slim(cmd.Context(), args[0], &flags)
		},
	}
	f := cmd.Flags()
	f.StringVarP(&flags.out, "output", "o", "", "`path` or URL to write, or - for standard output")
	f.StringVar(&flags.keep.Steps, "steps", "",
		"`range` of steps to keep, counted from 0: 3, 2-5 or 2-")
	spanVar(f, &flags.keep.From, "start", 0,
		"keep what starts this long after the first event, or later")
	spanVar(f, &flags.keep.To, "end", 0, "keep what starts before this long after the first event")
	f.BoolVar(&flags.redact, "redact", false, redactUsage)
	flags.register(cmd)
	return cmd
}

func (a *app) slim(ctx context.Context, source string, flags *slimFlags) error {
	if flags.out == "" {
		return usagef("slim needs a place to write: add -o OUT.json.gz")
	}
	if err := flags.keep.Validate(); err != nil {
		return asUsage(err)
	}
	opts, err := flags.apply()
	if err != nil {
		return err
	}
	flags.keep.Limits, flags.keep.Scratch = opts.Limits, opts.Scratch
	reading, stopReading := context.WithCancelCause(ctx)
	defer stopReading(nil)
	in, err := a.openInput(reading, source, flags.scratch)
	if err != nil {
		return err
	}
	defer in.close()
	if in.stream != nil { // it is read more than once
		if in.files, err = store.Spool(in.stream, flags.scratch); err != nil {
			return err
		}
	}
	signals, release := a.signals(ctx)
	defer release()
	context.AfterFunc(signals.Stop, func() { stopReading(context.Cause(signals.Stop)) })
	var findings []formats.Finding
	flags.keep.Findings = &findings
	cut := false
	writeCopy := func(w io.Writer) (err error) {
		if in.isFolder() {
			err = formats.SlimFolder(signals.Stop, w, in.files.ByName(), flags.keep)
		} else {
			err = formats.Slim(signals.Stop, w, in.files.List[0].SectionReader, flags.keep)
		}
		cut = errors.Is(err, formats.ErrTruncated)
		if err != nil && !cut {
			return in.files.Conclude(fmt.Errorf("%s: %w", in.name, err))
		}
		return in.files.Check()
	}
	if flags.redact {
		redactor := new(redact.Redactor)
		redactor.LearnFrom(in.name)
		if err := redactor.LearnFromTrace(writeCopy); err != nil {
			return err
		}
		writeCopy = redactor.Trace(writeCopy)
	}
	err = a.writeOutput(signals.Stop, flags.out, in, func(dst io.Writer) error {
		_, err := codec.Compress(dst, codec.Settings{Trace: true, Threads: opts.Cores}, writeCopy)
		return err
	})
	if err != nil {
		return err
	}
	if flags.redact {
		a.say("%s", redactNote)
	}
	if cut {
		findings = append(findings, finding.New(finding.Truncated, "%v", formats.ErrTruncated))
	}
	if in.unfinished != nil {
		findings = append(findings, *in.unfinished)
	}
	return a.sayFindings(in.name, findings)
}
