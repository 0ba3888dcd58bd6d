package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"google.golang.org/api/googleapi"

	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
)

// wantAllRefused checks that a bucket is refused, either as it is opened or by every operation.
func wantAllRefused(t *testing.T, url string, texts ...string) {
	t.Helper()
	at, err := Parse(url)
	must(t, err)
	var opener Opener
	defer opener.Close()
	s, err := opener.Open(t.Context(), at)
	if err != nil {
		wantRefusal(t, err, texts...)
		return
	}
	for _, err := range everyOperation(t.Context(), s) {
		wantRefusal(t, err, texts...)
	}
}

type environment map[string]string

func (e environment) set(t *testing.T) {
	for name, value := range e {
		t.Setenv(name, value)
	}
}

func TestS3Refuses(t *testing.T) {
	b := testbed.MinIO(t, "MINIO_SITE_REGION=us-east-1")
	for name, c := range map[string]struct {
		env          environment
		region, want string
	}{
		"a wrong key":    {environment{"AWS_ACCESS_KEY_ID": "wrong"}, "us-east-1", "the credentials are wrong"},
		"a wrong secret": {environment{"AWS_SECRET_ACCESS_KEY": "wrong"}, "us-east-1", "the credentials are wrong"},
		"no key":         {environment{"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "us-east-1", "no usable credentials"},
		"no profile":     {environment{"AWS_PROFILE": "absent"}, "us-east-1", "absent"},
		"a wrong region": {nil, "eu-west-1", "the region is wrong"},
	} {
		t.Run(name, func(t *testing.T) {
			c.env.set(t)
			wantAllRefused(t, strings.Replace(b.URL(""), "us-east-1", c.region, 1), c.want, "AWS_REGION")
		})
	}
	t.Run("no region", func(t *testing.T) {
		environment{"AWS_REGION": "", "AWS_DEFAULT_REGION": ""}.set(t)
		wantAllRefused(t, "s3://traces?use_path_style=true", "the region is wrong or missing")
	})
	t.Run("a redirect to the bucket's region", func(t *testing.T) {
		moved := b.Behind(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			b.Refuse(w, r, http.StatusMovedPermanently, "PermanentRedirect")
		})
		wantAllRefused(t, moved.URL(""), `the bucket is in "eu-west-1"`, "?region=")
	})
}

func TestS3ThrottlingAndOutagesAreNoRefusals(t *testing.T) {
	b := testbed.FakeS3(t, nil)
	for status, code := range map[int]string{http.StatusServiceUnavailable: "SlowDown", http.StatusBadRequest: "Throttling"} {
		down := b.Behind(t, b.RefuseWhen(testbed.Always, status, code))
		s := open(t, down.URL("")).(*bucket)
		once := func(o *s3.Options) { o.Retryer = aws.NopRetryer{} }
		_, err := s.client.service.(*s3Service).sdk.ListObjectsV2(
			t.Context(),
			&s3.ListObjectsV2Input{Bucket: &b.Name},
			once,
		)
		// The same answer may come from the service that issues credentials.
		for _, err := range []error{err, fmt.Errorf("get identity: %w", err)} {
			if kind := s.client.kindOf(err); kind != nil {
				t.Errorf("%v is taken for: %v", err, kind)
			}
		}
	}
}

func TestAzureRefuses(t *testing.T) {
	b := testbed.Azurite(t)
	for name, env := range map[string]environment{
		"a wrong key":          {"AZURE_STORAGE_KEY": "d3Jvbmc="},
		"a key that is no key": {"AZURE_STORAGE_KEY": "not base64"},
		"no account":           {"AZURE_STORAGE_ACCOUNT": ""},
	} {
		t.Run(name, func(t *testing.T) {
			env.set(t)
			wantAllRefused(t, b.URL(""), "AZURE_STORAGE_KEY")
		})
	}
}

type absentCredential struct{}

func (absentCredential) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{}, azidentity.NewCredentialUnavailableError("not signed in")
}

// Azure's default credential would ask the machine's metadata address, so a chain of our own stands in for it.
func TestAzureWithoutCredentialsRefuses(t *testing.T) {
	chain, err := azidentity.NewChainedTokenCredential([]azcore.TokenCredential{absentCredential{}}, nil)
	must(t, err)
	_, err = chain.GetToken(t.Context(), policy.TokenRequestOptions{})
	wantRefusal(t, azureService{}.kindOf(err), "no usable credentials")
}

func TestGCSRefuses(t *testing.T) {
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
	}))
	defer tokens.Close()
	dir := t.TempDir()
	testbed.WriteFile(
		t,
		dir,
		"revoked",
		fmt.Appendf(nil, `{"type": "authorized_user", "refresh_token": "r", "token_uri": %q}`, tokens.URL),
	)
	testbed.WriteFile(
		t,
		dir,
		"damaged",
		fmt.Appendf(nil, `{"type": "service_account", "private_key": "x", "token_uri": %q}`, tokens.URL),
	)
	// No request is sent without a token, and the variable keeps the SDK from looking for other credentials.
	for file, want := range map[string]string{"revoked": "the credentials are wrong", "damaged": "the credentials are wrong", "absent": "no usable credentials"} {
		environment{"STORAGE_EMULATOR_HOST": "", "GOOGLE_APPLICATION_CREDENTIALS": dir + "/" + file}.set(t)
		opener, err := gcsOpener(t.Context(), nil)
		if err == nil {
			err = get(t, &opener.Client.Client, tokens.URL)
			err = new(gcsService).kindOf(err)
		}
		wantRefusal(t, err, want)
	}
}

func get(t *testing.T, client *http.Client, url string) error {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestOnlyWhatWillNotPassIsARefusal(t *testing.T) {
	for _, c := range []struct {
		service service
		err     error
		refused bool
	}{
		{new(gcsService), &googleapi.Error{Code: 403, Errors: []googleapi.ErrorItem{{Reason: "userRateLimitExceeded"}}}, false},
		{new(gcsService), &googleapi.Error{Code: 429}, false},
		{new(gcsService), &googleapi.Error{Code: 503}, false},
		{&s3Service{}, &net.DNSError{Name: "b.s3.eu-wset-1.amazonaws.com", IsNotFound: true}, true},
		{&s3Service{}, &net.DNSError{Name: "b.s3.eu-west-1.amazonaws.com", IsTimeout: true}, false},
		{&s3Service{}, &net.DNSError{Name: "minio.storage.svc", IsNotFound: true}, false},
		{azureService{}, &net.DNSError{Name: "typo.blob.core.windows.net", IsNotFound: true}, true},
		{azureService{}, &azidentity.AuthenticationFailedError{RawResponse: &http.Response{StatusCode: 401}}, true},
		{azureService{}, &azidentity.AuthenticationFailedError{RawResponse: &http.Response{StatusCode: 503}}, false},
	} {
		if kind := c.service.kindOf(c.err); errors.Is(kind, ErrRefused) != c.refused {
			t.Errorf("%#v is taken for: %v", c.err, kind)
		}
	}
}

func TestSendingAgainWithoutEndIsNoProgress(t *testing.T) {
	down := progressTransport(func(r *http.Request) (*http.Response, error) {
		_, err := io.Copy(io.Discard, r.Body)
		return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: http.NoBody}, err
	})
	reports := 0
	ctx := WithProgress(t.Context(), func() { reports++ })
	for range 3 * maxFailures {
		response, err := down.RoundTrip(
			httptest.NewRequestWithContext(ctx, http.MethodPut, "/", strings.NewReader("data")),
		)
		must(t, err)
		must(t, response.Body.Close())
	}
	if reports != maxFailures {
		t.Errorf("progress was reported %d times", reports)
	}
}

func TestLastingRefusalsGiveCauseAndRemedyAtOnce(t *testing.T) {
	fakeS3 := func(t testing.TB) testbed.Bucket { return testbed.FakeS3(t, nil) }
	const requesterPays = "Bucket is a requester pays bucket but no user project provided."
	for name, c := range map[string]struct {
		start        func(testing.TB) testbed.Bucket
		status       int
		code, remedy string
	}{
		"path style":     {fakeS3, 400, "PathStyleRequestNotAllowed", "remove use_path_style"},
		"Aliyun":         {fakeS3, 403, "SecondLevelDomainForbidden", "remove use_path_style"},
		"aws-chunked":    {fakeS3, 501, "AWS chunked encoding not supported", "add request_checksum"},
		"archived on S3": {fakeS3, 403, "InvalidObjectState", "restore it"},
		"archived blob":  {testbed.Azurite, 409, "BlobArchived", "restore it"},
		"requester pays": {testbed.GCS, 400, requesterPays, "user_project="},
	} {
		t.Run(name, func(t *testing.T) {
			b := c.start(t)
			var requests atomic.Int32
			count := func(*http.Request) bool { return requests.Add(1) > 0 }
			s := open(t, b.Behind(t, b.RefuseWhen(count, c.status, c.code)).URL(""))
			_, readErr := ReadFile(t.Context(), s, "a.json")
			writeErr := WriteFile(t.Context(), s, "a.json", Replace, []byte("trace"))
			for _, err := range []error{readErr, writeErr} {
				if !errors.Is(err, ErrLasting) || !strings.Contains(err.Error(), c.remedy) {
					t.Errorf("got the error %v", err)
				}
			}
			if got := requests.Load(); got != 2 {
				t.Errorf("a read and a write took %d requests", got)
			}
		})
	}
}

func TestAProjectCanPayForAGCSBucket(t *testing.T) {
	b := testbed.GCS(t)
	unpaid := func(r *http.Request) bool { return r.URL.Query().Get("userProject") != "mine" }
	url := b.Behind(t, b.RefuseWhen(unpaid, http.StatusBadRequest, "requester pays")).URL("")
	s := open(t, url+"?user_project=mine")
	must(t, WriteFile(t.Context(), s, "a.json", Exclusive, []byte("trace")))
	if data, err := ReadFile(t.Context(), s, "a.json"); string(data) != "trace" {
		t.Errorf("got %q, %v", data, err)
	}
}

func TestAKeyWithAControlCharacterDoesNotBreakAListing(t *testing.T) {
	const key = "run/bell\a and+plus%41.json"
	// S3 sends the character as it is, which is invalid XML, unless it is asked to encode keys.
	likeS3 := testbed.FakeS3(t, func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			name, encoding := strings.Replace(key, "\a", "&#x7;", 1), r.URL.Query().Get("encoding-type")
			if encoding == "url" {
				name = url.QueryEscape(key)
			}
			fmt.Fprintf(w, "<ListBucketResult><EncodingType>%s</EncodingType><Contents><Key>%s</Key>"+
				"<Size>5</Size></Contents></ListBucketResult>", encoding, name)
		})
	})
	wantKey := func(t *testing.T, b testbed.Bucket) {
		var keys []string
		must(t, open(t, b.URL("")).Walk(t.Context(), "", func(key string, _ Info) error {
			keys = append(keys, key)
			return nil
		}))
		if len(keys) != 1 || keys[0] != key {
			t.Errorf("listed %q", keys)
		}
	}
	t.Run("as S3 answers", func(t *testing.T) { wantKey(t, likeS3) })
	t.Run("minio", func(t *testing.T) {
		b := testbed.MinIO(t)
		must(t, b.Put(testbed.Object{Name: key, Data: []byte("trace")}))
		wantKey(t, b)
	})
}
