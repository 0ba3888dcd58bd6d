package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
	"syscall"

	"github.com/aftertrace/aftertrace/internal/display"
)

var (
	// ErrUnusableKey marks a key that the store will never take.
	ErrUnusableKey = errors.New("unusable key")
	// ErrRefused marks a bucket that no retry will open: the credentials are missing or wrong, the
	// region is wrong, permission is denied, or the bucket does not exist. Throttling and outages
	// are not refusals.
	ErrRefused = errors.New("refused")
	// ErrLasting marks an answer that stays the same until someone changes the URL or the object.
	// Wrong credentials are not of this kind, since they may be renewed while a job waits.
	ErrLasting = errors.New("lasting refusal")
	// ErrNoBucket marks a bucket that does not exist. It wraps ErrRefused.
	ErrNoBucket = newKind("the bucket does not exist", ErrRefused)

	errNoCredentials  = newKind("there are no usable credentials", ErrRefused)
	errBadCredentials = newKind("the credentials are wrong or have expired",
		ErrRefused, fs.ErrPermission)
	errDenied        = newKind("permission is denied", ErrRefused, fs.ErrPermission)
	errWrongRegion   = newKind("the region is wrong or missing", ErrRefused)
	errNoSuchService = newKind("the cloud has no such region or account", ErrRefused)
	errWrongClock    = newKind("this machine's clock is wrong", ErrRefused)
	errBadSettings   = newKind("the bucket's settings are not usable", ErrRefused)

	errPathStyle = newKind("the server does not allow path-style requests",
		ErrRefused, ErrLasting)
	errRequesterPays = newKind("the bucket makes the requester pay", ErrRefused, ErrLasting)
	errChunked       = newKind("the server does not implement aws-chunked uploads",
		ErrRefused, ErrLasting)
	errNotImplemented = newKind("the server does not implement this request", ErrRefused, ErrLasting)
	errArchived       = newKind("the object is archived", ErrLasting)

	errNoObject  = newKind("no such object", fs.ErrNotExist)
	errBadName   = newKind("the service takes no object of this name", ErrUnusableKey)
	errNoPath    = newKind("the object's name cannot be written as a path", ErrUnusableKey)
	errSamePath  = newKind("another object's name stands for the same path", ErrUnusableKey)
	errEscapes   = newKind("a symbolic link leads out of the folder", ErrUnusableKey)
	errIrregular = newKind("it is not a regular file", ErrUnusableKey)
	errPastEnd   = errors.New("the range lies past the end of the object")
	errNoAnswer  = errors.New("no answer")
)

// A kindError has its own text, and wraps the errors that callers test for.
type kindError struct {
	text  string
	kinds []error
}

func newKind(text string, kinds ...error) error { return &kindError{text, kinds} }

func (e *kindError) Error() string   { return e.text }
func (e *kindError) Unwrap() []error { return e.kinds }

// An Error names what failed and where, and the remedy if one is known.
type Error struct {
	Op  string // read, write, list, remove or open
	At  Location
	Err error
}

func (e *Error) Error() string {
	text := fmt.Sprintf("cannot %s %s: %v", e.Op, e.At, e.Err)
	if remedy := e.remedy(); remedy != "" {
		text += "; " + remedy
	}
	return text
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) remedy() string {
	is := func(target error) bool { return errors.Is(e.Err, target) }
	switch {
	case is(context.Canceled), is(fs.ErrExist), is(ErrChanged):
		return ""
	case is(syscall.ENOSPC), is(syscall.EDQUOT), is(syscall.EFBIG):
		return "free some space, or choose another place"
	case is(syscall.ENAMETOOLONG):
		return "give the trace a shorter name or key"
	case is(errEscapes):
		return "remove the link, or name the place that it leads to"
	case is(fs.ErrNotExist) && e.Op != "write":
		return "check the path"
	case !e.At.IsLocal():
		return e.bucketRemedy()
	case e.Op == "write":
		return "choose a folder that this user may write to"
	case is(fs.ErrPermission):
		return "give this user access to it"
	}
	return ""
}

func (e *Error) bucketRemedy() string {
	is := func(target error) bool { return errors.Is(e.Err, target) }
	credentials := credentialSettings[e.At.Scheme]
	switch {
	case is(ErrUnusableKey):
		return "give the object another name"
	case is(ErrNoBucket):
		return "check its name, or create it"
	case is(errNoCredentials), is(errBadCredentials):
		return "set " + credentials
	case is(errDenied) && e.At.Scheme == "s3":
		// AWS gives the same answer for a requester-pays bucket.
		return fmt.Sprintf("allow this identity to %s objects there, or choose another with %s; "+
			"only its owner can use a requester-pays bucket", e.Op, credentials)
	case is(errDenied):
		return fmt.Sprintf("allow this identity to %s objects there, or choose another with %s",
			e.Op, credentials)
	case is(errWrongRegion):
		return "give the bucket's region as ?region= in the URL, or in AWS_REGION"
	case is(errPathStyle):
		return "remove use_path_style=true from the URL"
	case is(errRequesterPays) && e.At.Scheme == "gs":
		return "name the project that pays as user_project=PROJECT in the URL"
	case is(errRequesterPays):
		return "copy the traces to a bucket of your own, or use the credentials of its owner"
	case is(errChunked):
		return "add request_checksum_calculation=when_required to the URL"
	case is(errNotImplemented):
		return "check the endpoint, and try request_checksum_calculation=when_required in the URL"
	case is(errArchived):
		return "restore it from the archive, and then run this again"
	case is(errWrongClock):
		return "set the clock"
	case is(ErrRefused):
		return "check the URL's parameters and " + credentials
	}
	return "check the network, the URL's parameters and the credentials (" + credentials + ")"
}

var credentialSettings = map[string]string{
	"gs":     "GOOGLE_APPLICATION_CREDENTIALS, or gcloud auth application-default login",
	"s3":     "AWS_REGION, with AWS_PROFILE or AWS_ACCESS_KEY_ID",
	"azblob": "AZURE_STORAGE_ACCOUNT, with AZURE_STORAGE_KEY or az login",
}

// withDetail returns an error that wraps kind, and quotes the text of an SDK's error without
// wrapping it.
func withDetail(kind, sdkErr error) error { return fmt.Errorf("%w (%s)", kind, oneLine(sdkErr)) }

// oneLine returns the text of an SDK's error, which may quote a signed URL or a whole response.
func oneLine(err error) string {
	text := strings.Join(strings.Fields(display.Redact(err.Error())), " ")
	return fmt.Sprintf("%.400s", strings.TrimPrefix(text, "blob "))
}

// isUnknownHost reports whether DNS says that a name in a cloud's domain does not exist.
// Any other name, such as that of a service in a cluster, may come to exist later.
func isUnknownHost(err error, domain string) bool {
	dns, ok := errors.AsType[*net.DNSError](err)
	return ok && dns.IsNotFound && strings.HasSuffix(dns.Name, domain)
}

// isRequesterPays goes by the message, since no service has a code for this refusal.
func isRequesterPays(err error) bool {
	return strings.Contains(strings.ToLower(err.Error()), "requester pays")
}
