package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/gcp"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"
	"google.golang.org/api/option"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// gcsService is a bucket of Google Cloud Storage.
type gcsService struct {
	bucket *storage.BucketHandle

	probing sync.Mutex
	// partsAllowed is what a probe has found out about temporary objects, or nil.
	partsAllowed *bool
}

func connectGCS(ctx context.Context, address *url.URL) (*client, error) {
	parameters := address.Query()
	opener, err := gcsOpener(ctx, parameters)
	if err != nil {
		return nil, err
	}
	// This parameter is ours. gocloud has none to say who pays, and rejects those it does not know.
	if project := parameters.Get("user_project"); project != "" {
		opener.Client.Transport = billedTo{project: project, base: opener.Client.Transport}
		parameters.Del("user_project")
		address.RawQuery = parameters.Encode()
	}
	uploader, err := opener.OpenBucketURL(ctx, address)
	if err != nil {
		return nil, err
	}
	var sdk *storage.Client
	uploader.As(&sdk)
	service := &gcsService{bucket: sdk.Bucket(address.Host)}
	return &client{service: service, uploader: uploader, names: gcsNaming}, nil
}

// billedTo is a transport that names the project which pays for each request.
type billedTo struct {
	project string
	base    http.RoundTripper
}

func (b billedTo) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	query := r.URL.Query()
	query.Set("userProject", b.project)
	r.URL.RawQuery = query.Encode()
	return b.base.RoundTrip(r)
}

// gcsOpener replaces gocloud's default opener, which cannot take our transport. The default one
// also answers missing credentials with a warning on standard output, and later with a misleading
// error about private keys.
func gcsOpener(ctx context.Context, parameters url.Values) (*gcsblob.URLOpener, error) {
	opener := &gcsblob.URLOpener{Client: gcp.NewAnonymousHTTPClient(httpTransport())}
	options := &opener.Options
	if gcsNeedsCredentials(parameters) {
		universe := google.CredentialsParams{UniverseDomain: parameters.Get("universe_domain")}
		credentials, err := gcp.DefaultCredentialsWithParams(ctx, universe)
		if err != nil {
			return nil, withDetail(errNoCredentials, err)
		}
		opener.TokenSource = credentials.TokenSource
		opener.Client.Transport = &oauth2.Transport{
			Base: opener.Client.Transport, Source: credentials.TokenSource,
		}
		if domain, err := credentials.GetUniverseDomain(); err == nil {
			options.ClientOptions = append(options.ClientOptions, option.WithUniverseDomain(domain))
		}
	} else {
		opener.TokenSource = oauth2.StaticTokenSource(new(oauth2.Token))
	}
	if !isTrue(parameters.Get("grpc")) && !isTrue(parameters.Get("zonal")) {
		// For an emulator or anonymous access, gocloud would put another client in the place of
		// ours.
		options.ClientOptions = append(options.ClientOptions, option.WithHTTPClient(&opener.Client.Client))
	} else if !hasDirectPath {
		// The SDK would still try it, and fail for lack of a resolver. gocloud passes no
		// options to its gRPC client, which leaves only this variable.
		if err := os.Setenv("GOOGLE_CLOUD_DISABLE_DIRECT_PATH", "true"); err != nil {
			return nil, err
		}
	}
	return opener, nil
}

func gcsNeedsCredentials(parameters url.Values) bool {
	if os.Getenv("STORAGE_EMULATOR_HOST") != "" || os.Getenv("STORAGE_EMULATOR_HOST_GRPC") != "" {
		return false
	}
	return !isTrue(parameters.Get("anonymous")) && parameters.Get("access_id") != "-"
}

// isTrue reads a parameter of a URL. gocloud reports one that is neither true nor false.
func isTrue(value string) bool {
	yes, _ := strconv.ParseBool(value)
	return yes
}

func gcsObject(a *storage.ObjectAttrs) object {
	if a.Prefix != "" {
		return object{name: a.Prefix, isPrefix: true}
	}
	return object{
		name: a.Name, size: a.Size, modTime: a.Updated, etag: a.Etag, generation: a.Generation,
		crc32c: a.CRC32C,
	}
}

func (g *gcsService) stat(ctx context.Context, name string) (object, error) {
	attributes, err := g.bucket.Object(name).Attrs(ctx)
	if err != nil {
		return object{}, err
	}
	return gcsObject(attributes), nil
}

func (g *gcsService) list(ctx context.Context, q query) (page []object, next string, err error) {
	objects := g.bucket.Objects(ctx, &storage.Query{
		Prefix: q.prefix, Delimiter: q.delimiter, StartOffset: q.from,
		Projection: storage.ProjectionNoACL,
	})
	var listed []*storage.ObjectAttrs
	next, err = iterator.NewPager(objects, int(q.limit), q.token).NextPage(&listed)
	for _, attributes := range listed {
		page = append(page, gcsObject(attributes))
	}
	return page, next, err
}

func (g *gcsService) open(ctx context.Context, o object, s span) (content, error) {
	handle := g.bucket.Object(o.name).ReadCompressed(true)
	if o.generation != 0 {
		handle = handle.If(storage.Conditions{GenerationMatch: o.generation})
	}
	const toEnd = -1
	r, err := handle.NewRangeReader(ctx, s.start, cmp.Or(s.end-s.start, toEnd))
	// The SDK has no type for this error.
	if err != nil && strings.Contains(err.Error(), "partial request not satisfied") {
		return content{}, errRangeIgnored
	}
	if err != nil {
		return content{}, err
	}
	sent := span{r.Attrs.StartOffset, r.Attrs.StartOffset + r.Remain()}
	version := object{generation: max(r.Attrs.Generation, 0)} // It is -1 if unknown.
	return content{body: r, version: version, contentRange: sent.contentRange()}, nil
}

func (g *gcsService) remove(ctx context.Context, o object) error {
	// GCS allows about one change a second to an object, and by default its SDK retries no delete.
	throttled := func(err error) bool { return gcsStatus(err) == http.StatusTooManyRequests }
	handle := g.bucket.Object(o.name).Retryer(
		storage.WithPolicy(storage.RetryAlways),
		storage.WithErrorFunc(throttled),
		storage.WithMaxAttempts(3),
	)
	if o.generation != 0 {
		handle = handle.If(storage.Conditions{GenerationMatch: o.generation})
	}
	return handle.Delete(ctx)
}

func (*gcsService) prepareUpload(func(any) bool) error { return nil }

func (*gcsService) kindOf(err error) error {
	if token, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if isTemporary(token.Response.StatusCode) {
			return nil
		}
		return errBadCredentials
	}
	switch {
	case errors.Is(err, storage.ErrBucketNotExist):
		return ErrNoBucket
	case errors.Is(err, storage.ErrObjectNotExist):
		return errNoObject
	// Oauth2 has no type for a damaged key.
	case strings.Contains(err.Error(), "private key should be"):
		return errBadCredentials
	case isRequesterPays(err):
		return errRequesterPays
	case isGCSQuota(err):
		return nil
	}
	return gcsKinds[gcsStatus(err)]
}

// gcsKinds has the kind of each HTTP status. The SDK has an error of its own for a missing object.
var gcsKinds = map[int]error{
	http.StatusUnauthorized:       errBadCredentials,
	http.StatusForbidden:          errDenied,
	http.StatusNotFound:           ErrNoBucket,
	http.StatusPreconditionFailed: fs.ErrExist,

	http.StatusRequestedRangeNotSatisfiable: errPastEnd,
}

// grpcStatuses has the HTTP status for each code of a bucket opened with grpc=true.
var grpcStatuses = map[codes.Code]int{
	codes.Unauthenticated:    http.StatusUnauthorized,
	codes.PermissionDenied:   http.StatusForbidden,
	codes.NotFound:           http.StatusNotFound,
	codes.FailedPrecondition: http.StatusPreconditionFailed,
	codes.ResourceExhausted:  http.StatusTooManyRequests,
}

func gcsStatus(err error) int {
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		return answer.Code
	}
	return grpcStatuses[status.Code(err)]
}

// isGCSQuota reports whether an error is throttling, which GCS may send with the status 403.
func isGCSQuota(err error) bool {
	answer, ok := errors.AsType[*googleapi.Error](err)
	return ok && slices.ContainsFunc(answer.Errors, func(item googleapi.ErrorItem) bool {
		return strings.HasSuffix(item.Reason, "LimitExceeded") || item.Reason == "quotaExceeded"
	})
}

// isGCSReplacementDenied reports whether a write failed for lack of the permission to delete. GCS
// asks for that permission only if the object exists.
func isGCSReplacementDenied(err error) bool {
	return gcsStatus(err) == http.StatusForbidden && strings.Contains(err.Error(),
		"storage.objects.delete")
}
