package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/aftertrace/aftertrace/formats"
)

type tableFlags struct {
	readFlags
	format, sortBy string
	rows           int
}

func (a *app) tableCommand() *cobra.Command {
	var flags tableFlags
	cmd := &cobra.Command{
		Use:   "table SOURCE",
		Short: "Print PyTorch's table of one trace",
		Long: `Print the table that PyTorch's key_averages().table() gives, from the trace alone.
SOURCE is a PyTorch, JAX or ROCm trace, plain or compressed; - is standard input.
What is wrong with the trace goes to standard error.`,
		Example: `  aftertrace table rank0.pt.trace.json.gz
  aftertrace table gs://my-bucket/run1/rank0.pt.trace.json --sort-by cpu_time_total --format csv`,
		Args: needs(1, 1, "one SOURCE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("row-limit") && flags.format != "text" {
				flags.rows = -1
			}
			return a.table(cmd.Context(), args[0], &flags)
		},
	}
	choiceVar(cmd, &flags.format, "format", "form of the table", "text", "json", "csv")
	cmd.Flags().StringVar(&flags.sortBy, "sort-by", "self_cuda_time_total", "PyTorch's `key` to sort by, in its cuda or device spelling")
	cmd.Flags().IntVar(&flags.rows, "row-limit", 100, "rows to print, or -1 for all, which is the default for JSON and CSV")
	flags.register(cmd)
	return cmd
}

func (a *app) table(ctx context.Context, source string, flags *tableFlags) error {
	if err := new(formats.Table).Sort(flags.sortBy); err != nil {
		return asUsage(err)
	}
	if err := checkRowLimit(flags.rows); err != nil {
		return err
	}
	opts, err := flags.apply()
	if err != nil {
		return err
	}
	in, err := a.openInput(ctx, source, flags.scratch)
	if err != nil {
		return err
	}
	defer in.close()
	profile, err := in.read(ctx, opts)
	if err != nil {
		return err
	}
	table := profile.Table
	switch err = table.Sort(flags.sortBy); {
	case err != nil:
	case flags.format == "json":
		err = table.WriteJSON(a.stdout, flags.rows)
	case table.SelfCPU == nil:
	case flags.format == "csv":
		err = table.WriteCSV(a.stdout, flags.rows)
	default:
		err = table.WriteText(a.stdout, flags.rows)
	}
	for _, f := range table.Findings {
		a.say("%s: %s: %s", in.name, f.Code, f.Message)
	}
	switch {
	case err != nil:
		return err
	case table.SelfCPU == nil:
		return exitCode(exitFailed)
	case slices.ContainsFunc(table.Findings, func(f formats.Finding) bool { return f.Code == "truncated" }):
		return exitCode(exitPartial)
	}
	return nil
}
