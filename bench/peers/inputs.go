package main

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/internal/compress/codec"
	"github.com/aftertrace/aftertrace/internal/testkit/synth"
)

// An input is a trace on disk, with the answers that it must give.
type input struct {
	path    string
	url     string      // where jobs read it, if not at path
	content fingerprint // once unzipped
	totals  totals
	// checkRows checks the rows of our table against what is known about them.
	checkRows func([]formats.Row) error
	damaged   bool
}

// A fingerprint is a writer that keeps the size and a checksum of what is written to it. It
// deliberately uses another checksum than gzip does.
type fingerprint struct {
	size int64
	crc  uint32
}

func (f *fingerprint) Write(p []byte) (int, error) {
	f.size += int64(len(p))
	f.crc = crc32.Update(f.crc, crc32.MakeTable(crc32.Castagnoli), p)
	return len(p), nil
}

// copyFile copies a file's bytes to w.
func copyFile(w io.Writer, path string) error {
	return readFile(path, func(f *os.File) error { return copyAll(w, f) })
}

// unzipFile copies a file's uncompressed content to w. It does not use our own decoder, so it can
// check our encoder.
func unzipFile(w io.Writer, path string) error {
	return readFile(path, func(f *os.File) error {
		content, _, err := codec.Open(f)
		if err != nil {
			return err
		}
		defer content.Close()
		return copyAll(w, content)
	})
}

func readFile(path string, read func(*os.File) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close() //nolint:errcheck // it is only read
	return read(f)
}

// copyAll copies in large blocks. It hides w's ReadFrom method, since that of io.Discard would read
// in small ones.
func copyAll(w io.Writer, r io.Reader) error { return codec.Copy(r)(struct{ io.Writer }{w}) }

// exists reports whether a cached file is there. Such a file gets its name only once it is
// complete.
func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// createFile writes a file and syncs it, so that no timed run competes with the write-back.
func createFile(path string, fill func(io.Writer) error) error {
	f, err := os.Create(path)
	if err == nil {
		err = cmp.Or(fill(f), f.Sync(), f.Close())
	}
	if err != nil {
		return fmt.Errorf("%w: check that -scratch has room", err)
	}
	return nil
}

// A maker makes input files from one seed. After an error it does nothing more, and keeps the error
// in err.
type maker struct {
	ctx  context.Context
	h    *harness
	dir  string
	seed *seed
	rows []formats.Row // of the seed's own table
	err  error
}

// newMaker takes its seed from the trace at path, or from a synthetic trace if path is empty.
func (h *harness) newMaker(ctx context.Context, dir, path string) (*maker, error) {
	m := &maker{ctx: ctx, h: h, dir: dir}
	plain := filepath.Join(dir, "seed.json")
	err := createFile(plain, func(w io.Writer) error {
		if path != "" {
			return unzipFile(w, path)
		}
		_, err := synth.Write(w, synth.Options{Steps: 16, Layers: 8})
		return err
	})
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(plain)
	if err != nil {
		return nil, err
	}
	if m.seed, err = parseSeed(text); err != nil {
		return nil, err
	}
	out := filepath.Join(dir, "seed.table.json")
	if _, err := h.launch(ctx, out, h.binary, "table", plain, "--format", "json"); err != nil {
		return nil, err
	}
	table, err := readTable(out)
	m.rows = table.Rows
	return m, err
}

func (m *maker) create(name string, fill func(io.Writer) error) string {
	path := filepath.Join(m.dir, name)
	m.err = cmp.Or(m.err, context.Cause(m.ctx))
	if m.err == nil {
		m.h.say("making %s", name)
		m.err = createFile(path, fill)
	}
	return path
}

func (m *maker) repeated(name string, s *seed, copies int64, damaged bool) *input {
	in := &input{totals: s.totals(copies), damaged: damaged}
	in.checkRows = func(rows []formats.Row) error { return checkMultiple(rows, m.rows, copies) }
	in.path = m.create(name, func(w io.Writer) error {
		return s.repeat(io.MultiWriter(w, &in.content), copies, damaged)
	})
	return in
}

func (m *maker) reformatted(name string, copies int64, oneLine bool) *input {
	s, err := m.seed.reformatted(oneLine)
	m.err = cmp.Or(m.err, err)
	return m.repeated(name, cmp.Or(s, m.seed), copies, false)
}

// pythonGzip is a script that compresses a file to standard output as PyTorch does: in one stream,
// at the default level of Python's gzip module.
const pythonGzip = `import gzip, shutil, sys
with gzip.open(sys.stdout.buffer, "wb") as out: shutil.copyfileobj(open(sys.argv[1], "rb"), out)`

// zipped returns an input as Python gzips it. That is slow, so the result is cached under a name
// that is derived from the content.
func (m *maker) zipped(plain *input) *input {
	in := *plain
	name := fmt.Sprintf("python-%d-%08x.json.gz", in.content.size, in.content.crc)
	in.path = filepath.Join(m.h.keep, name)
	_, hasPython := m.h.installed["python"]
	if m.err != nil || !hasPython {
		return &in
	}
	if !exists(in.path) {
		m.h.say("making %s", name)
		_, m.err = m.h.launch(m.ctx, in.path+".part", m.h.python, "-c", pythonGzip, plain.path)
		if m.err == nil {
			m.err = os.Rename(in.path+".part", in.path)
		}
	}
	return &in
}
