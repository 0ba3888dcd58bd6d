package web

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/internal/compress/codec"
	"github.com/aftertrace/aftertrace/internal/runs/catalogue"
	"github.com/aftertrace/aftertrace/internal/setting"
	"github.com/aftertrace/aftertrace/internal/storage/layout"
	"github.com/aftertrace/aftertrace/internal/storage/store"
	"github.com/aftertrace/aftertrace/internal/unnamed"
)

// The limits of a slim copy that is made on demand.
const (
	slimTimeout = 10 * time.Minute
	// slimSourceBytes bounds the trace as it is stored, since it is fetched to the scratch folder.
	slimSourceBytes = 8 << 30
)

// openSlim returns the stored slim copy if that will do, and otherwise makes one.
func (s *site) openSlim(ctx context.Context, files *catalogue.Files, steps string) (*download, error) {
	opts := s.Slim
	opts.Steps = strings.TrimSpace(steps)
	if err := opts.Validate(); err != nil {
		return nil, refusal{err, http.StatusBadRequest}
	}
	name := layout.Slim
	if opts.Steps != "" {
		name = "steps-" + opts.Steps + "." + name
	} else if _, err := files.Output(name); err == nil {
		return openOutput(ctx, files, name)
	}

	if err := s.slimmers.take(ctx); err != nil {
		return nil, err
	}
	defer s.slimmers.release()
	ctx, cancel := context.WithTimeout(ctx, slimTimeout)
	defer cancel()
	source, err := fetchCopy(ctx, files, opts.Scratch)
	if err != nil {
		return nil, err
	}
	defer source.close()
	d, err := compressToScratch(opts.Scratch, func(w io.Writer) error {
		return source.writeSlim(ctx, w, opts)
	})
	if err != nil {
		return nil, refuse(http.StatusUnprocessableEntity,
			"cannot make a slim copy of %s: %w", store.Printable(files.Key), err)
	}
	d.name = sideName(files, name)
	return d, nil
}

// A localCopy is a stored trace that can be read more than once.
type localCopy struct {
	// files has the trace's files by their path in its folder. A single file has the empty path.
	files  map[string]*io.SectionReader
	opened []*store.Files
}

func fetchCopy(ctx context.Context, files *catalogue.Files, scratch string) (*localCopy, error) {
	parts, folder, err := files.Copy()
	if err != nil {
		return nil, err
	}
	local, room := &localCopy{files: map[string]*io.SectionReader{}}, int64(slimSourceBytes)
	for _, part := range parts {
		opened, err := fetchPart(ctx, files.Folder.Store, part.Key, scratch, room)
		if err != nil {
			local.close()
			return nil, err
		}
		name := ""
		if folder != "" {
			name = strings.TrimPrefix(part.Key, folder+"/")
		}
		local.files[name] = opened.List[0].SectionReader
		local.opened = append(local.opened, opened)
		room -= local.files[name].Size()
	}
	return local, nil
}

func fetchPart(
	ctx context.Context, dest store.Store, key, scratch string, room int64,
) (*store.Files, error) {
	source, err := store.Inspect(ctx, dest, key, nil)
	if err != nil {
		return nil, err
	}
	if source.Size > room {
		return nil, refuse(http.StatusUnprocessableEntity,
			"the stored trace is over %s, too large to slim here: use `aftertrace slim %s -o OUT`",
			humanize.IBytes(slimSourceBytes), source.Location())
	}
	return source.Open(ctx, scratch)
}

func (c *localCopy) close() {
	for _, opened := range c.opened {
		opened.Close()
	}
}

// compressToScratch gzips a whole trace before any of it is sent, so that a failure can still be
// reported.
func compressToScratch(scratch string, write func(io.Writer) error) (*download, error) {
	file, err := unnamed.Create(scratch)
	if err != nil {
		return nil, setting.ScratchError(scratch, err)
	}
	size, err := compressInto(file, write)
	if err != nil {
		_ = file.Close() // Its content is discarded.
		if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == file.Name() {
			return nil, setting.ScratchError(scratch, err)
		}
		return nil, err
	}
	return &download{size: size, body: readCloser{io.NewSectionReader(file, 0, size), file}}, nil
}

func compressInto(file *os.File, write func(io.Writer) error) (size int64, err error) {
	_, err = codec.Compress(file, codec.Settings{Trace: true, Threads: 1}, write)
	if err != nil {
		return 0, err
	}
	return file.Seek(0, io.SeekCurrent)
}

func (c *localCopy) writeSlim(ctx context.Context, w io.Writer, opts formats.SlimOptions) (err error) {
	if only := c.files[""]; only != nil {
		err = formats.Slim(ctx, w, only, opts)
	} else {
		err = formats.SlimFolder(ctx, w, c.files, opts)
	}
	if errors.Is(err, formats.ErrTruncated) {
		err = nil // The copy is valid, and the run's page has the finding.
	}
	for _, opened := range c.opened {
		err = opened.Conclude(err)
	}
	return err
}
