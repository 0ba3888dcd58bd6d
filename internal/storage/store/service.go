package store

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strings"
	"time"

	"gocloud.dev/blob"
)

// A service is one bucket of GCS, S3 or Azure, reached through that cloud's own SDK. It takes the
// exact names of objects. gocloud cannot do that: it escapes some characters, and so misses objects
// that other programs wrote.
type service interface {
	stat(ctx context.Context, name string) (object, error)
	// list returns one page, and the token of the next one if there is one.
	list(ctx context.Context, q query) (page []object, next string, err error)
	// open returns a span of the stored bytes, whatever the object's Content-Encoding. The zero span
	// stands for all of them. If the object comes from stat or list, that is on condition that it
	// has not changed.
	open(ctx context.Context, o object, s span) (content, error)
	// remove deletes an object. If it comes from stat, that is on condition that it has not
	// changed.
	remove(ctx context.Context, o object) error
	// prepareUpload is gocloud's BeforeWrite.
	prepareUpload(as func(any) bool) error
	// kindOf returns the error of this package that an SDK's error stands for, or nil.
	kindOf(err error) error
}

// An object is what a service says of one name.
type object struct {
	name    string
	size    int64
	modTime time.Time
	etag    string
	// generation is the version of an object in GCS.
	generation int64
	// crc32c is the checksum of an object in GCS, or 0 if it is not known.
	crc32c uint32
	// isPrefix marks a name that ends in a slash and stands for all objects below it.
	isPrefix bool
	// isMarked says that the object's metadata calls it a folder.
	isMarked bool
}

// info returns the Info of the object under a name.
func (o object) info(name string) Info {
	if o.isPrefix || o.isMarked {
		return Info{Name: name, Dir: true}
	}
	return Info{Name: name, Size: o.size, ModTime: o.modTime.UTC(), ETag: o.bareETag(), object: o}
}

// bareETag returns the ETag without its quotes, which only some answers have.
func (o object) bareETag() string { return strings.Trim(o.etag, `"`) }

// ifMatch returns the value of an If-Match header for this version, or "" if there is none. A weak
// ETag never matches.
func (o object) ifMatch() string {
	if strings.HasPrefix(o.etag, "W/") {
		return ""
	}
	return o.etag
}

// differsFrom reports whether two answers name different versions of an object.
func (o object) differsFrom(other object) bool {
	if o.generation != 0 && other.generation != 0 {
		return o.generation != other.generation
	}
	return o.etag != "" && other.etag != "" && o.bareETag() != other.bareETag()
}

// A content is the answer to a request for an object's bytes.
type content struct {
	body io.ReadCloser
	// version has only the ETag or the generation.
	version object
	// contentRange is the Content-Range header, if there is one.
	contentRange string
}

// A query asks for one page of the objects whose names start with a prefix.
type query struct {
	prefix    string
	delimiter string // a slash to list one folder, or empty to list all below it
	limit     int32
	token     string
	// from is a name before which the listing may leave out all objects.
	from string
	// mayStopEarly says that the caller may not ask for all of the next pages.
	mayStopEarly bool
}

// A client is the connection to one bucket.
type client struct {
	service
	uploader *blob.Bucket
	names    naming
}

// connect opens a bucket. It makes no request to it.
func connect(ctx context.Context, top Location) (*client, error) {
	ctx = context.WithoutCancel(ctx) // credentials keep it, to renew their tokens
	address := &url.URL{Scheme: top.Scheme, Host: top.Bucket, RawQuery: top.Query}
	connectors := map[string]func(context.Context, *url.URL) (*client, error){
		"gs": connectGCS, "s3": connectS3, "azblob": connectAzure,
	}
	connector, ok := connectors[top.Scheme]
	if !ok {
		return nil, errBadSettings
	}
	c, err := connector(ctx, address)
	if err != nil && !errors.Is(err, ErrRefused) {
		return nil, withDetail(errBadSettings, err)
	}
	return c, err
}

// valueOf reads an optional field of an SDK.
func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// optional returns nil for an empty string, which leaves a parameter out of a request.
func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
