package testbed

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// Made-up credentials, which only the servers started here accept.
const (
	accessKey    = "aftertrace-test"
	secretKey    = "aftertrace-test-secret"
	azureAccount = "aftertrace"
	azureKey     = "YWZ0ZXJ0cmFjZS10ZXN0LWtleQ=="
)

// A Bucket is an empty bucket on a server that lasts as long as the test.
type Bucket struct {
	Scheme, Name, Query string
	// S3 is a client, if the server speaks S3.
	S3 *s3.Client
	// ChecksSignatures says that the server refuses a request whose headers a Fault has changed.
	ChecksSignatures bool

	address string // host:port
	put     func(Object) error
}

// An Object is what another program writes to a bucket, under its exact name.
type Object struct {
	Name            string
	Data            []byte
	ContentEncoding string
	Metadata        map[string]string // only Azure takes it
}

// Put stores an object with the service's own SDK. It fails if the server rejects the name.
func (b Bucket) Put(o Object) error { return b.put(o) }

// URL returns the address of a path in the bucket.
func (b Bucket) URL(path string) string {
	return strings.TrimSuffix(fmt.Sprintf("%s://%s/%s?%s", b.Scheme, b.Name, path, b.Query), "?")
}

// Buckets has a function to start each kind of server, by the server's name.
var Buckets = map[string]func(testing.TB) Bucket{
	"fake-gcs-server": GCS,
	"gofakes3":        func(t testing.TB) Bucket { return FakeS3(t, nil) },
	"minio":           func(t testing.TB) Bucket { return MinIO(t) },
	"azurite":         Azurite,
}

// GCS starts an emulator in this process, and points the environment at it.
func GCS(t testing.TB) Bucket {
	port := uint16(FreePort(t))
	host := fmt.Sprint("127.0.0.1:", port)
	server, err := fakestorage.NewServerWithOptions(
		fakestorage.Options{
			Scheme:     "http",
			Host:       "127.0.0.1",
			Port:       port,
			PublicHost: host,
			Writer:     io.Discard,
		},
	)
	Must(t, err)
	t.Cleanup(server.Stop)
	server.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "traces"})
	t.Setenv("STORAGE_EMULATOR_HOST", host)
	return Bucket{Scheme: "gs", Name: "traces", address: host, put: func(o Object) error {
		attributes := fakestorage.ObjectAttrs{
			BucketName:      "traces",
			Name:            o.Name,
			ContentEncoding: o.ContentEncoding,
		}
		return server.CreateObjectStreaming(
			fakestorage.StreamingObject{
				ObjectAttrs: attributes,
				Content:     streaming.NopCloser(bytes.NewReader(o.Data)),
			},
		)
	}}
}

// FakeS3 starts an emulator in this process. If wrap is not nil, it wraps the emulator's handler.
func FakeS3(t testing.TB, wrap func(http.Handler) http.Handler) Bucket {
	backend := s3mem.New()
	Must(t, backend.CreateBucket("traces"))
	handler := gofakes3.New(backend).Server()
	if wrap != nil {
		handler = wrap(handler)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return s3Bucket(server.URL)
}

func s3Bucket(endpoint string) Bucket {
	b := Bucket{
		Scheme: "s3",
		Name:   "traces",
		Query:  "endpoint=" + endpoint + "&use_path_style=true&region=us-east-1",
	}
	b.address = strings.TrimPrefix(endpoint, "http://")
	b.S3 = s3.New(s3.Options{
		BaseEndpoint: &endpoint, UsePathStyle: true, Region: "us-east-1",
		Credentials: credentials.NewStaticCredentialsProvider(accessKey, secretKey, ""),
	})
	b.put = func(o Object) error {
		_, err := b.S3.PutObject(context.Background(), &s3.PutObjectInput{
			Bucket:          &b.Name,
			Key:             &o.Name,
			Body:            bytes.NewReader(o.Data),
			ContentEncoding: &o.ContentEncoding,
		})
		return err
	}
	return b
}

// MinIO starts a real server. The entries of env are added to its environment.
func MinIO(t testing.TB, env ...string) Bucket {
	dir, address := t.TempDir(), fmt.Sprint("127.0.0.1:", FreePort(t))
	cmd := exec.Command(Tool(t, "minio"), "server", "--address", address, "--certs-dir", t.TempDir(), dir)
	cmd.Env = append(
		append(os.Environ(), env...),
		"MINIO_ROOT_USER="+accessKey,
		"MINIO_ROOT_PASSWORD="+secretKey,
		"MINIO_UPDATE=off",
		"MINIO_BROWSER=off",
		"MINIO_CALLHOME_ENABLE=off",
		"MINIO_CI_CD=1",
	)
	Start(t, cmd).Await(`API: `, 1)
	b := s3Bucket("http://" + address)
	b.ChecksSignatures = true
	Until(t, "MinIO to take a bucket", func() bool {
		_, err := b.S3.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &b.Name})
		return err == nil
	})
	return b
}

// Azurite starts Microsoft's emulator.
func Azurite(t testing.TB) Bucket {
	cmd := exec.Command(Tool(t, "azurite-blob"), "--blobHost", "127.0.0.1", "--blobPort", "0",
		"--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "AZURITE_ACCOUNTS="+azureAccount+":"+azureKey)
	address := Start(t, cmd).Await(`listens on http://(\S+)`, 1)[1]
	credential, err := azblob.NewSharedKeyCredential(azureAccount, azureKey)
	Must(t, err)
	client, err := azblob.NewClientWithSharedKeyCredential(
		"http://"+address+"/"+azureAccount,
		credential,
		nil,
	)
	Must(t, err)
	_, err = client.CreateContainer(t.Context(), "traces", nil)
	Must(t, err)
	b := Bucket{
		Scheme:  "azblob",
		Name:    "traces",
		Query:   "protocol=http&localemu=true&domain=" + address,
		address: address,

		ChecksSignatures: true,
	}
	b.put = func(o Object) error {
		options := &azblob.UploadBufferOptions{
			HTTPHeaders: &blob.HTTPHeaders{BlobContentEncoding: &o.ContentEncoding},
			Metadata:    map[string]*string{},
		}
		for name, value := range o.Metadata {
			options.Metadata[name] = &value
		}
		_, err := client.UploadBuffer(context.Background(), b.Name, o.Name, o.Data, options)
		return err
	}
	return b
}
