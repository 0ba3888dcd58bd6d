package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"syscall"
)

// A File is a local, seekable file of a source.
type File struct {
	Name string // its path in the source's folder, or empty if it is the source
	*io.SectionReader
	os *os.File
}

// WithContext returns a reader of the file whose waits for a download end with ctx, and count as
// progress under it for as long as the download moves.
func (f File) WithContext(ctx context.Context) *io.SectionReader {
	outer, offset, size := f.Outer()
	if r, isFetched := outer.(downloadReader); isFetched {
		outer = downloadReader{ctx, r.download}
	}
	return io.NewSectionReader(outer, offset, size)
}

// Files are the open files of a source.
type Files struct {
	List     []File
	source   *Source
	download *download // nil unless the source is in a bucket
}

// Open makes the source's files local. From a bucket they are fetched to the folder scratch,
// which is the temporary folder if it is empty.
//
// It does not wait for the download, so ctx must last until Close. A read waits for its own bytes,
// and fails if the download has failed. Since a reader may take that for a damaged trace, nothing
// that is made from the files may be used before Wait, Check or Conclude has returned nil.
func (s *Source) Open(ctx context.Context, scratch string) (*Files, error) {
	if b, inBucket := s.store.(*bucket); inBucket {
		return s.startDownload(ctx, b, scratch)
	}
	files := &Files{source: s}
	if err := files.openLocal(ctx); err != nil {
		files.Close()
		return nil, err
	}
	return files, nil
}

func (f *Files) openLocal(ctx context.Context) error {
	for _, part := range f.source.parts {
		r, err := f.source.store.Open(ctx, path.Join(f.source.key, part.Name))
		if err != nil {
			return err
		}
		file := r.(*os.File)
		content := io.NewSectionReader(file, 0, part.Size)
		f.List = append(f.List, File{Name: part.Name, SectionReader: content, os: file})
	}
	return f.Check()
}

// Wait waits until the files of a source in a bucket have been fetched. If it returns nil, they
// hold the very version that Inspect saw. If there is another by now, the error wraps ErrChanged.
func (f *Files) Wait(ctx context.Context) error {
	if f.download == nil {
		return nil
	}
	return f.download.wait(ctx)
}

// Conclude returns the outcome of work that has read the files and ended with err, which may be
// nil. A failed download takes the place of err, since it is the cause.
func (f *Files) Conclude(err error) error {
	if f.download != nil && err != nil {
		return cmp.Or(f.download.failure(), err)
	}
	return errors.Join(err, f.Check())
}

// Check returns ErrChanged if one of the files was written to since Inspect. A file that was only
// renamed or removed still counts as intact. For a source in a bucket it is the same as Wait.
func (f *Files) Check() error {
	if f.source == nil || !f.source.Location().IsLocal() {
		return f.Wait(context.Background()) // The download has a context of its own.
	}
	for i, file := range f.List {
		if f.wasWritten(file, f.source.parts[i]) {
			return f.source.changed()
		}
	}
	return nil
}

// wasWritten reports whether an open file may no longer have the content that Inspect saw.
func (f *Files) wasWritten(file File, inspected Info) bool {
	open, err := file.os.Stat()
	if err != nil || open.Size() != inspected.Size || !open.ModTime().Equal(inspected.ModTime) {
		return true
	}
	if LocalInfo(open).Same(inspected) {
		return false
	}
	// Only the ETag differs. Renaming or removing the file does that too, and is harmless.
	named, err := os.Stat(f.source.Location().Join(file.Name).Path)
	return err == nil && os.SameFile(open, named)
}

// BeingWritten reports whether some process has one of the files open for writing, and whether that
// can be known.
func (f *Files) BeingWritten() (yes, known bool) {
	known = true
	for i := 0; f.source.Location().IsLocal() && i < len(f.List); i++ {
		lease := takeLease(f.List[i].os)
		lease.release()
		if lease.refused {
			return true, true
		}
		known = known && lease.file != nil
	}
	return false, known
}

// Apart reports whether the file at a location is certainly none of these files. Different names
// prove that only within one file system or service, since a bucket can be mounted, and a network
// share can be mounted twice.
func (f *Files) Apart(at Location) bool {
	if from := f.source.Location(); !from.IsLocal() || !at.IsLocal() {
		return from.Scheme == at.Scheme && from.Query == at.Query && !f.Is(at)
	}
	other, err := os.Stat(at.Path)
	if err != nil {
		return false
	}
	mine, err := f.List[0].os.Stat()
	if err != nil {
		return false
	}
	sameDevice := other.Sys().(*syscall.Stat_t).Dev == mine.Sys().(*syscall.Stat_t).Dev
	return sameDevice && !f.Is(at)
}

// Is reports whether one of the files is the file at a location, under whatever name.
func (f *Files) Is(at Location) bool {
	if f.source == nil {
		return false
	}
	if _, inside := f.source.Location().Rel(at); inside || !at.IsLocal() {
		return inside
	}
	other, err := os.Stat(at.Path)
	return err == nil && slices.ContainsFunc(f.List, func(file File) bool {
		fi, err := file.os.Stat()
		return err != nil || os.SameFile(fi, other)
	})
}

// ByName returns a new reader for each file.
func (f *Files) ByName() map[string]*io.SectionReader {
	readers := map[string]*io.SectionReader{}
	for _, file := range f.List {
		readers[file.Name] = io.NewSectionReader(file, 0, file.Size())
	}
	return readers
}

// Close closes the files, and stops their download if that is still under way.
func (f *Files) Close() {
	if f.download != nil {
		f.download.close()
		return
	}
	for _, file := range f.List {
		_ = file.os.Close() // they were only read, or are scratch
	}
}
