package pipeline

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/aftertrace/aftertrace/internal/setting"
	"github.com/aftertrace/aftertrace/internal/stall"
	"github.com/aftertrace/aftertrace/internal/storage/store"
)

// A source is the trace of one try at an event. It is opened and checksummed only if that is
// needed.
type source struct {
	*store.Source
	id      Source       // its CRC32 is empty until it is known
	files   *store.Files // nil until it is opened
	scratch *store.Scratch
	// space is what the job has reserved there, for the source and for the stages.
	space *store.Reservation
	// lifetime is the context of the whole try. A download outlasts the step that starts it.
	lifetime context.Context
	// timer ends a download that makes no progress for stallTimeout.
	timer        *stall.Timer
	stallTimeout time.Duration
}

// inspect looks at the source of a request without reading it.
func (r *Runner) inspect(ctx context.Context, req *request) (*source, error) {
	s, err := store.Inspect(ctx, req.root, req.name, r.config.FolderFiles)
	if err != nil {
		return nil, sourceError(err)
	}
	id := Source{URL: req.at.String(), Size: s.Size, ModTime: s.ModTime, ETag: s.ETag}
	return &source{
		Source: s, id: id, scratch: &r.scratch, space: r.scratch.NewReservation(),
		stallTimeout: r.config.StallTimeout,
	}, nil
}

// inspectOrRestore also finds a local source that a job had set aside for removal when it was
// killed.
func (r *Runner) inspectOrRestore(ctx context.Context, req *request) (*source, error) {
	s, err := r.inspect(ctx, req)
	if !errors.Is(err, fs.ErrNotExist) || !req.at.IsLocal() {
		return s, err
	}
	// If this fails, the source is missing, which the second inspection reports.
	_ = store.RestoreSetAside(req.root.Location().Join(path.Dir(req.name)))
	return r.inspect(ctx, req)
}

// sourceError marks as permanent the errors of a source that a retry will not fix.
func sourceError(err error) error {
	if errors.Is(err, store.ErrFolder) {
		return permanentError{setting.Cures(setting.Announce, err)}
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return permanentError{err}
	}
	return err
}

// open opens the files. From a bucket it only starts to fetch them, so see wait.
func (s *source) open(ctx context.Context) error {
	if s.files != nil {
		return nil
	}
	if !s.Location().IsLocal() {
		if err := s.space.Grow(ctx, s.Size); err != nil {
			return err
		}
		ctx, s.timer = stall.Watch(s.lifetime, s.stallTimeout)
		ctx = store.WithProgress(ctx, s.timer.Progress)
	}
	files, err := s.Open(ctx, s.scratch.Folder)
	s.files = files
	return sourceError(err)
}

// wait returns once a source that is being fetched has arrived whole and unchanged. Until then
// nothing that was read from it may be acted on, since a reader may take a failed download for a
// damaged trace.
func (s *source) wait(ctx context.Context) error {
	if s.files == nil {
		return nil
	}
	return sourceError(s.files.Wait(ctx))
}

func (s *source) close() {
	if s.files != nil {
		s.files.Close()
	}
	s.timer.Close()
	s.space.Release()
}

// readers returns new readers of the open files, which end with ctx.
func (s *source) readers(ctx context.Context) []File {
	files := make([]File, len(s.files.List))
	for i, f := range s.files.List {
		content := io.NewSectionReader(watchedReader{ctx, f.WithContext(ctx)}, 0, f.Size())
		files[i] = File{Name: f.Name, SectionReader: content}
	}
	return files
}

func (s *source) setChecksum(crc uint32) { s.id.CRC32 = fmt.Sprintf("%08x", crc) }

// checksum computes id.CRC32, unless it is known. For a folder it covers each file's name and then
// its content.
func (s *source) checksum(ctx context.Context) error {
	if s.id.CRC32 != "" {
		return nil
	}
	if err := s.open(ctx); err != nil {
		return err
	}
	sum, buf := crc32.NewIEEE(), make([]byte, 256<<10)
	for _, f := range s.readers(ctx) {
		fmt.Fprint(sum, f.Name)
		if _, err := io.CopyBuffer(sum, f, buf); err != nil {
			return sourceError(err)
		}
	}
	if err := s.wait(ctx); err != nil {
		return err
	}
	s.setChecksum(sum.Sum32())
	return s.files.Check()
}

func (req *request) sourceFolder(ctx context.Context) (folder fs.FS, name string) {
	return store.FS(ctx, req.root, path.Dir(req.name)), path.Base(req.name)
}
