package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/aftertrace/aftertrace/internal/setting"
	"github.com/aftertrace/aftertrace/internal/stall"
	"github.com/aftertrace/aftertrace/internal/unnamed"
)

const (
	// rangesAtOnce connections of about 80 MB/s each fill a link of 10 Gbit/s.
	rangesAtOnce = 16
	// fetchBuffer is all the memory that a connection holds.
	fetchBuffer = 256 << 10
	// maxAttempts is how many requests for a range may fail in a row without bringing a new byte.
	// Each has had the SDK's own retries.
	maxAttempts = 3
)

var (
	errRangeIgnored = errors.New("the server did not answer with the range that was asked for")
	errWrongLength  = errors.New("the answer does not have the length that was asked for")
	errWrongCRC     = errors.New("the bytes that arrived do not have the object's checksum")
)

// A fetcher fills a download from a bucket.
type fetcher struct {
	source   *Source
	bucket   *bucket
	download *download
	scratch  string
}

// startDownload starts to fetch a source from its bucket, and goes on until ctx ends.
func (s *Source) startDownload(ctx context.Context, b *bucket, scratch string) (*Files, error) {
	if err := checkRoom(scratch, s.Size); err != nil {
		return nil, err
	}
	file, err := unnamed.Create(scratch)
	if err != nil {
		return nil, setting.ScratchError(scratch, err)
	}
	d := &download{file: file, moved: make(chan struct{})}
	files := &Files{source: s, download: d}
	for _, part := range s.parts {
		place := d.add(path.Join(s.key, part.Name), part.object)
		// These reads need no context of their own, since they fail when the download does.
		content := io.NewSectionReader(downloadReader{context.Background(), d}, place.start, part.Size)
		files.List = append(files.List, File{Name: part.Name, SectionReader: content, os: file})
	}
	ctx, d.cancel = context.WithCancel(ctx)
	f := fetcher{source: s, bucket: b, download: d, scratch: scratch}
	go func() { d.end(f.run(ctx)) }()
	return files, nil
}

func (f fetcher) run(ctx context.Context) error {
	err := f.fetchRanges(ctx)
	if errors.Is(err, errRangeIgnored) {
		err = f.fetchWholeObjects(ctx)
	}
	if err != nil {
		return err
	}
	// This finds a change to a folder's list of files, or on a server that names no versions.
	if err := f.source.Check(ctx); err != nil {
		return err
	}
	return f.verifyChecksums(ctx)
}

func (f fetcher) fetchRanges(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for range min(rangesAtOnce, len(f.download.ranges)) {
		group.Go(func() error {
			buffer := make([]byte, min(fetchBuffer, f.source.Size+1))
			for r := f.download.startNext(); r != nil; r = f.download.startNext() {
				if err := f.fetch(ctx, r.object, r.span, buffer); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// fetchWholeObjects is for a server that does not serve ranges. Bytes that have arrived already are
// overwritten with the same ones, so readers do not notice.
func (f fetcher) fetchWholeObjects(ctx context.Context) error {
	buffer := make([]byte, fetchBuffer)
	for _, o := range f.download.objects {
		if err := f.fetch(ctx, o, o.place, buffer); err != nil {
			return err
		}
	}
	return nil
}

// fetch copies a span of an object to the scratch file. After a transient failure it continues a
// range where that stopped, and asks for a whole object again, which needs no support for ranges.
func (f fetcher) fetch(ctx context.Context, o *remoteObject, s span, buffer []byte) error {
	furthest, failures := s.start, 0
	for {
		reached, err := f.request(ctx, o, s, buffer)
		if reached > furthest {
			furthest, failures = reached, 0
		}
		failures++
		// An error after the last byte casts doubt on bytes that readers may have used.
		if err == nil || reached == s.end || failures == maxAttempts || !isWorthRetrying(err) {
			return err
		}
		if s != o.place {
			s.start = reached
		}
		select {
		case <-time.After(time.Duration(failures) * 100 * time.Millisecond):
		case <-ctx.Done():
			return err
		}
	}
}

// isWorthRetrying reports whether the error of a request may be transient.
func isWorthRetrying(err error) bool {
	for _, lasting := range []error{ErrChanged, ErrRefused, ErrLasting, errNoObject, errRangeIgnored} {
		if errors.Is(err, lasting) {
			return false
		}
	}
	_, fromBucket := errors.AsType[*Error](err) // and not from the scratch disk
	return fromBucket
}

// request asks once for a span of an object. It returns the offset up to which it has written.
func (f fetcher) request(
	ctx context.Context, o *remoteObject, s span, buffer []byte,
) (reached int64, err error) {
	// Only content counts as progress here. The GCS SDK would ask again without end for an answer
	// that always breaks off after its header.
	ctx, timer := stall.Watch(ctx, f.bucket.patience)
	defer timer.Close()
	var inObject span // The SDKs verify a checksum if they are asked for the whole object.
	if s != o.place {
		inObject = span{s.start - o.place.start, s.end - o.place.start}
	}
	body, err := f.openVersion(ctx, o, inObject)
	if err != nil {
		return s.start, err
	}
	defer body.Close()
	for reached = s.start; err == nil; {
		var n int
		timer.Progress()
		n, err = body.Read(buffer)
		timer.Pause()
		arrived := span{reached, reached + int64(n)}
		isEOF := err == io.EOF //nolint:errorlint // an error that wraps EOF is a lost connection
		if arrived.end > s.end || isEOF && arrived.end < s.end {
			return reached, f.failure(o, errWrongLength)
		}
		if _, err := f.download.file.WriteAt(buffer[:n], reached); err != nil {
			return reached, setting.ScratchError(f.scratch, err)
		}
		Progress(ctx)
		f.download.markArrived(arrived)
		reached = arrived.end
		if isEOF {
			return reached, nil
		}
	}
	return reached, f.bucket.fail(ctx, "read", o.key, err)
}

// openVersion opens a span of the version that was inspected. It checks the answer too, since a
// server may ignore the condition or the range.
func (f fetcher) openVersion(ctx context.Context, o *remoteObject, s span) (io.ReadCloser, error) {
	got, err := f.bucket.client.open(ctx, o.object, s)
	if errors.Is(err, errRangeIgnored) {
		return nil, f.failure(o, err)
	}
	err = f.bucket.fail(ctx, "read", o.key, err)
	if conditionFailed := errors.Is(err, fs.ErrExist); conditionFailed || errors.Is(err, errPastEnd) {
		return nil, f.source.changed()
	}
	if err != nil {
		return nil, err
	}
	switch {
	case got.version.differsFrom(o.object):
		err = f.source.changed()
	case s != span{} && !strings.HasPrefix(got.contentRange, s.contentRange()):
		err = f.failure(o, errRangeIgnored)
	default:
		return got.body, nil
	}
	got.body.Close()
	return nil, err
}

// verifyChecksums does for an object that came in ranges what the GCS SDK does for a whole one.
func (f fetcher) verifyChecksums(ctx context.Context) error {
	for _, o := range f.download.objects {
		if o.crc32c == 0 || o.size <= rangeSize {
			continue
		}
		sum, buffer := newCRC32C(), make([]byte, fetchBuffer)
		for _, r := range f.download.overlapping(o.place) {
			content := io.NewSectionReader(f.download.file, r.start, r.end-r.start)
			_, err := io.CopyBuffer(sum, content, buffer)
			if err = cmp.Or(err, context.Cause(ctx)); err != nil {
				return f.failure(o, err)
			}
			Progress(ctx)
			f.download.markArrived(r.span) // This passes the progress on to those who wait.
		}
		if sum.Sum32() != o.crc32c {
			return f.failure(o, errWrongCRC)
		}
	}
	return nil
}

func (f fetcher) failure(o *remoteObject, cause error) error {
	return &Error{Op: "read", At: f.bucket.at.Join(o.key), Err: cause}
}

// rangeHeader returns the Range header that asks for a span, or "" for the zero span.
func (s span) rangeHeader() string {
	if s == (span{}) {
		return ""
	}
	return fmt.Sprintf("bytes=%d-%d", s.start, s.end-1)
}

// contentRange returns how the Content-Range header of an answer with this span begins.
func (s span) contentRange() string { return fmt.Sprintf("bytes %d-%d/", s.start, s.end-1) }
