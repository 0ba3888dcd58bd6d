package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aftertrace/aftertrace/internal/storage/layout"
)

// job adds `aftertrace process`. The program is the path of the binary, which may be preceded by a
// wrapper such as taskset.
func (c *comparison) job(name string, in *input, table bool, program ...string) *command {
	dest := c.dest()
	key := strings.TrimSuffix(filepath.Base(in.path), ".gz")
	argv := slices.Concat(program, []string{"process", cmp.Or(in.url, in.path), "--to", dest})
	if !table {
		argv = append(argv, "--no-table")
	}
	copies := copyChecker{in: in}
	return c.add(name, in, argv, func(string) (int64, error) {
		if table {
			if err := in.checkTable(filepath.Join(dest, layout.Side(key), layout.TableJSON)); err != nil {
				return 0, err
			}
		}
		return copies.check(filepath.Join(dest, key+".gz"))
	})
}

// table adds `aftertrace table`, with all rows.
func (c *comparison) table(name string, in *input, program ...string) *command {
	argv := slices.Concat(program, []string{"table", in.path, "--format", "json"})
	return c.add(name, in, argv, func(out string) (int64, error) { return 0, in.checkTable(out) })
}

// start adds `aftertrace --version`, which shows the start-up cost of every command.
func (c *comparison) start(name, binary string) *command {
	cmd := c.add(name, nil, []string{binary, "--version"}, func(string) (int64, error) { return 0, nil })
	cmd.extraRuns = 9
	return cmd
}

func (c *comparison) compressor(in *input, argv ...string) *command {
	copies := copyChecker{in: in}
	return c.add(strings.Join(argv, " "), in, append(argv, "-c", in.path), copies.check).needs(argv[0])
}

// cat adds a program that only reads the input.
func (c *comparison) cat(in *input) *command {
	return c.add("cat", in, []string{"sh", "-c", `exec cat "$0" >/dev/null`, in.path}, answers())
}

// unzipper adds a program that tests a gzip file, which means unzipping it without writing
// anything. The program checks its own answer against the file's CRC.
func (c *comparison) unzipper(in *input, program string) *command {
	return c.add(program+" -t", in, []string{program, "-t", in.path}, answers()).needs(program, "python")
}

// answers returns a check that a program printed exactly these integers.
func answers(want ...int64) func(string) (int64, error) {
	return func(out string) (int64, error) { return 0, checkNumbers(out, want...) }
}

// role adds a peer that this program plays itself. See roleFlag.
func (c *comparison) role(name, role string, in *input, want ...int64) *command {
	return c.add(name, in, []string{c.h.self, roleFlag, role, in.path}, answers(want...))
}

func (c *comparison) orjson(in *input) *command {
	script := filepath.Join(c.h.dir, "kernel_sum.py")
	argv := slices.Concat([]string{c.h.python, script, in.path}, deviceCategories)
	sum := in.totals.device
	return c.add("kernel sum, orjson", in, argv, answers(sum.calls, sum.ns)).needs("orjson")
}

func (c *comparison) duckDB(in *input) *command {
	// The whole trace is one JSON object. Naming the columns saves DuckDB a pass to infer them.
	query := fmt.Sprintf(`SET autoinstall_known_extensions = false;
		SELECT count(*), coalesce(sum(round(greatest(e.dur, 0) * 1000)::BIGINT), 0)
		FROM (SELECT unnest(traceEvents) AS e FROM read_json('%s', maximum_object_size = %d,
			columns = {traceEvents: 'STRUCT(ph VARCHAR, cat VARCHAR, dur DOUBLE)[]'}))
		WHERE e.ph = 'X' AND e.cat IN ('%s')`,
		strings.ReplaceAll(in.path, "'", "''"), in.content.size+1<<20,
		strings.Join(deviceCategories, "', '"))
	argv := []string{"duckdb", "-init", "/dev/null", "-list", "-noheader", "-separator", " ", "-c", query}
	sum := in.totals.device
	return c.add("kernel sum, DuckDB", in, argv, answers(sum.calls, sum.ns)).needs("duckdb")
}
