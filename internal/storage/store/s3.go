package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/blob/s3blob"
)

// s3Service is a bucket of S3, or of a server that speaks its protocol.
type s3Service struct {
	sdk     *s3.Client
	bucket  string
	uploads *s3Uploads
	// These record that the server has answered If-Match with NotImplemented.
	getLacksCondition, deleteLacksCondition atomic.Bool

	probing sync.Mutex
	// honoursCondition is what a probe has found out about deletes, or nil.
	honoursCondition *bool
}

func connectS3(ctx context.Context, address *url.URL) (*client, error) {
	uploader, err := new(s3blob.URLOpener).OpenBucketURL(ctx, address)
	if err != nil {
		return nil, err
	}
	var configured *s3.Client
	uploader.As(&configured)
	sdk := s3.New(configured.Options(), func(o *s3.Options) {
		if buildable, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			o.HTTPClient = buildable.WithTransportOptions(useManyConnections)
		}
		o.HTTPClient = progressTransport(o.HTTPClient.Do)
		// Two conditional writes at once may conflict, and look-alikes throttle with this code.
		o.Retryer = retry.AddWithErrorCodes(o.Retryer, "ConditionalRequestConflict", "TooManyRequests")
		// Otherwise each object without a checksum puts a line on standard error.
		o.DisableLogOutputChecksumValidationSkipped = true
	})
	service := &s3Service{sdk: sdk, bucket: address.Host, uploads: &s3Uploads{Client: sdk}}
	return &client{service: service, uploader: uploader, names: s3Naming}, nil
}

func (s *s3Service) stat(ctx context.Context, name string) (object, error) {
	head, err := s.sdk.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: &name})
	if err != nil {
		return object{}, s.explainHead(ctx, name, err)
	}
	return object{
		name: name, size: valueOf(head.ContentLength),
		modTime: valueOf(head.LastModified), etag: valueOf(head.ETag),
	}, nil
}

// explainHead finds the cause of a refused HEAD request by making a listing, since the answer to a
// HEAD has no body that could name it.
func (s *s3Service) explainHead(ctx context.Context, name string, err error) error {
	if status := s3Status(err); status != http.StatusBadRequest && status != http.StatusForbidden {
		return err
	}
	_, _, listErr := s.list(ctx, query{prefix: name, limit: 1})
	if listErr != nil {
		return listErr
	}
	return err
}

// nameToken starts a token of our own, whose rest is the name after which the next page begins.
const nameToken = "\x00"

func (s *s3Service) list(ctx context.Context, q query) (page []object, next string, err error) {
	if name, isOurs := strings.CutPrefix(q.token, nameToken); isOurs {
		q.from, q.token = name, ""
	}
	out, err := s.sdk.ListObjectsV2(ctx, &s3.ListObjectsV2Input{
		Bucket: &s.bucket, Prefix: optional(q.prefix), Delimiter: optional(q.delimiter),
		MaxKeys: &q.limit, ContinuationToken: optional(q.token), StartAfter: optional(q.from),
		// Otherwise a control character in one key makes the whole answer invalid XML.
		EncodingType: types.EncodingTypeUrl,
	}, takeContents(&page))
	if err != nil {
		return nil, "", err
	}
	for _, o := range out.Contents {
		page = append(page, object{
			name: valueOf(o.Key), size: valueOf(o.Size),
			modTime: valueOf(o.LastModified), etag: valueOf(o.ETag),
		})
	}
	for _, folder := range out.CommonPrefixes {
		page = append(page, object{name: valueOf(folder.Prefix), isPrefix: true})
	}
	// Some servers ignore the request to encode, so the answer decides.
	for i := 0; i < len(page) && out.EncodingType == types.EncodingTypeUrl; i++ {
		if page[i].name, err = url.QueryUnescape(page[i].name); err != nil {
			return nil, "", fmt.Errorf("the listing holds a key that is not URL-encoded: %w", err)
		}
	}
	next = valueOf(out.NextContinuationToken)
	// Given its own token, MinIO reads thousands of objects ahead. That doubles its work for a
	// listing in eight sections.
	if q.mayStopEarly && next != "" && len(page) > 0 && isMinIO(out.ResultMetadata) {
		next = nameToken + page[len(page)-1].name
	}
	return page, next, nil
}

func isMinIO(result middleware.Metadata) bool {
	answer, ok := awsmiddleware.GetRawResponse(result).(*smithyhttp.Response)
	return ok && answer.Header.Get("Server") == "MinIO"
}

func (s *s3Service) open(ctx context.Context, o object, part span) (content, error) {
	in := &s3.GetObjectInput{
		Bucket: &s.bucket, Key: &o.name,
		IfMatch: optional(o.ifMatch()), Range: optional(part.rangeHeader()),
	}
	send := func() (*s3.GetObjectOutput, error) { return s.sdk.GetObject(ctx, in) }
	out, err := withOptionalCondition(&in.IfMatch, &s.getLacksCondition, send)
	if err != nil {
		return content{}, err
	}
	version := object{etag: valueOf(out.ETag)}
	return content{body: out.Body, version: version, contentRange: valueOf(out.ContentRange)}, nil
}

func (s *s3Service) remove(ctx context.Context, o object) error {
	if o.etag == "" {
		// S3 reports success for an object that does not exist.
		if _, err := s.stat(ctx, o.name); err != nil {
			return err
		}
	}
	in := &s3.DeleteObjectInput{Bucket: &s.bucket, Key: &o.name, IfMatch: optional(o.etag)}
	send := func() (*s3.DeleteObjectOutput, error) { return s.sdk.DeleteObject(ctx, in) }
	_, err := withOptionalCondition(&in.IfMatch, &s.deleteLacksCondition, send)
	return err
}

// honoursDeleteCondition reports whether the server is known to refuse a delete whose If-Match is
// wrong. AWS does. Any other server is tried with an empty object of this name, if we may write
// one.
func (s *s3Service) honoursDeleteCondition(ctx context.Context, probe string) bool {
	if isAWS := s.sdk.Options().BaseEndpoint == nil; isAWS {
		return true
	}
	s.probing.Lock()
	defer s.probing.Unlock()
	if s.honoursCondition != nil {
		return *s.honoursCondition
	}
	if _, err := s.sdk.PutObject(ctx, &s3.PutObjectInput{Bucket: &s.bucket, Key: &probe}); err != nil {
		return false
	}
	in := &s3.DeleteObjectInput{Bucket: &s.bucket, Key: &probe, IfMatch: optional(`"another"`)}
	_, err := s.sdk.DeleteObject(ctx, in)
	honoured := s3Status(err) == http.StatusPreconditionFailed
	if err != nil {
		_ = s.remove(ctx, object{name: probe}) // Searches pass over a probe that is left.
	}
	if ignored := err == nil; honoured || ignored {
		s.honoursCondition = &honoured
	}
	return honoured
}

func (s *s3Service) prepareUpload(as func(any) bool) error {
	var manager *transfermanager.Client
	if !as(&manager) {
		return errors.New("gocloud does not expose its S3 transfer manager")
	}
	*manager = *transfermanager.New(s.uploads, func(o *transfermanager.Options) {
		o.RequestChecksumCalculation = s.sdk.Options().RequestChecksumCalculation
		o.PartSizeBytes, o.MultipartUploadThreshold, o.Concurrency = partSize, partSize, partsAtOnce
		// Without this, an aborted upload tries to delete its parts with the context that was just
		// cancelled.
		o.FailTimeout = 5 * time.Second
	})
	return nil
}

// s3Uploads repeats the last request of an upload without If-None-Match if the server does not
// implement that header. The writer's Stat before the commit is then the only check. A server may
// implement the header for one of the two requests only.
type s3Uploads struct {
	*s3.Client
	putLacksCondition, completeLacksCondition atomic.Bool
}

func (u *s3Uploads) PutObject(
	ctx context.Context, in *s3.PutObjectInput, options ...func(*s3.Options),
) (*s3.PutObjectOutput, error) {
	send := func() (*s3.PutObjectOutput, error) {
		body, ok := in.Body.(io.Seeker)
		if !ok {
			return nil, errors.New("the upload's body cannot be sent twice")
		}
		if _, err := body.Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
		return u.Client.PutObject(ctx, in, options...)
	}
	return withOptionalCondition(&in.IfNoneMatch, &u.putLacksCondition, send)
}

func (u *s3Uploads) CompleteMultipartUpload(
	ctx context.Context, in *s3.CompleteMultipartUploadInput, options ...func(*s3.Options),
) (*s3.CompleteMultipartUploadOutput, error) {
	send := func() (*s3.CompleteMultipartUploadOutput, error) {
		return u.Client.CompleteMultipartUpload(ctx, in, options...)
	}
	return withOptionalCondition(&in.IfNoneMatch, &u.completeLacksCondition, send)
}

// withOptionalCondition sends a request. If the server does not implement its condition, it sends
// it again without, and records that in lacks for the next requests.
func withOptionalCondition[T any](
	condition **string, lacks *atomic.Bool, send func() (T, error),
) (T, error) {
	if lacks.Load() {
		*condition = nil
	}
	out, err := send()
	notImplemented := s3Code(err) == "NotImplemented" || s3Status(err) == http.StatusNotImplemented
	if *condition == nil || !notImplemented {
		return out, err
	}
	*condition = nil
	out, err = send()
	if err == nil {
		lacks.Store(true) // only now is it sure that the condition was what the server lacked
	}
	return out, err
}

// s3Kinds has the kind of each of S3's error codes. An answer without a body has its status for a
// code.
var s3Kinds = map[string]error{
	"NoSuchKey":                    errNoObject,
	"NotFound":                     errNoObject,
	"NoSuchBucket":                 ErrNoBucket,
	"InvalidBucketName":            ErrNoBucket,
	"PreconditionFailed":           fs.ErrExist,
	"InvalidRange":                 errPastEnd,
	"InvalidAccessKeyId":           errBadCredentials,
	"SignatureDoesNotMatch":        errBadCredentials,
	"ExpiredToken":                 errBadCredentials,
	"InvalidToken":                 errBadCredentials,
	"InvalidTokenId":               errBadCredentials,
	"Unauthorized":                 errBadCredentials,
	"PermanentRedirect":            errWrongRegion,
	"MovedPermanently":             errWrongRegion,
	"AuthorizationHeaderMalformed": errWrongRegion,
	"InvalidRegion":                errWrongRegion,
	"RequestTimeTooSkewed":         errWrongClock,
	"KeyTooLongError":              errBadName,
	"XMinioInvalidObjectName":      errBadName,
	"XMinioInvalidResourceName":    errBadName,
	"InvalidObjectState":           errArchived,
	"PathStyleRequestNotAllowed":   errPathStyle,
	"SecondLevelDomainForbidden":   errPathStyle,

	"IllegalLocationConstraintException": errWrongRegion,
}

func (s *s3Service) kindOf(err error) error {
	// The SDK has no types for these errors.
	switch text := err.Error(); {
	case strings.Contains(text, "get identity:"):
		return s3CredentialsKind(err)
	case strings.Contains(text, "Invalid region"), strings.Contains(text, "invalid input region"),
		strings.Contains(text, "region must be set"):
		return errWrongRegion
	}
	kind := s3Kinds[s3Code(err)]
	switch {
	case errors.Is(kind, errWrongRegion):
		return withBucketRegion(err)
	case kind != nil:
		return kind
	case s3Status(err) == http.StatusNotImplemented && strings.Contains(err.Error(), "chunked"):
		return errChunked
	case s3Status(err) == http.StatusNotImplemented:
		return errNotImplemented
	case isRequesterPays(err):
		return errRequesterPays
	case s3Status(err) == http.StatusUnauthorized:
		return errBadCredentials
	case s3Status(err) == http.StatusForbidden:
		return errDenied
	case isUnknownHost(err, ".amazonaws.com"):
		return errNoSuchService
	}
	return nil
}

// s3CredentialsKind classifies a failure to get credentials. It returns nil for an outage of the
// service that issues them.
func s3CredentialsKind(err error) error {
	_, throttled := retry.DefaultThrottleErrorCodes[s3Code(err)]
	if throttled || isTemporary(s3Status(err)) {
		return nil
	}
	// The instance's metadata is the last place where the SDK looks, and away from EC2 nothing
	// answers there.
	if strings.Contains(err.Error(), "no EC2 IMDS role found") {
		return errNoCredentials
	}
	if _, unsent := errors.AsType[*smithyhttp.RequestSendError](err); unsent {
		return nil
	}
	return errNoCredentials
}

// withBucketRegion returns errWrongRegion, with the right region if the server has named it.
func withBucketRegion(err error) error {
	if answer, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		if region := answer.Response.Header.Get("X-Amz-Bucket-Region"); region != "" {
			return fmt.Errorf("%w: the bucket is in %q", errWrongRegion, region)
		}
	}
	return errWrongRegion
}

func s3Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

func s3Status(err error) int {
	if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return answer.HTTPStatusCode()
	}
	return 0
}
