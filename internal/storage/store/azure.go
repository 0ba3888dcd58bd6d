package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob/azureblob"
)

// azureService is a container of Azure Blob Storage.
type azureService struct {
	container *container.Client
}

func connectAzure(ctx context.Context, address *url.URL) (*client, error) {
	opener := azureblob.URLOpener{
		MakeClient: newAzureContainer, ServiceURLOptions: *azureblob.NewDefaultServiceURLOptions(),
	}
	uploader, err := opener.OpenBucketURL(ctx, address)
	if err != nil {
		return nil, err
	}
	var service azureService
	uploader.As(&service.container)
	return &client{service: service, uploader: uploader, names: azureNaming}, nil
}

// newAzureContainer replaces gocloud's default client, which cannot take our transport. It tries
// the kinds of credentials in the same order.
func newAzureContainer(
	service azureblob.ServiceURL, name azureblob.ContainerName,
) (*container.Client, error) {
	address, err := url.JoinPath(string(service), string(name))
	if err != nil {
		return nil, err
	}
	options := new(container.ClientOptions)
	options.Transport = &http.Client{Transport: httpTransport()}
	account, key := os.Getenv("AZURE_STORAGE_ACCOUNT"), os.Getenv("AZURE_STORAGE_KEY")
	connection := cmp.Or(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"),
		os.Getenv("AZURE_STORAGEBLOB_CONNECTIONSTRING"))
	switch {
	case account != "" && key != "":
		credential, err := container.NewSharedKeyCredential(account, key)
		if err != nil {
			return nil, withDetail(errBadCredentials, err)
		}
		return container.NewClientWithSharedKeyCredential(address, credential, options)
	case os.Getenv("AZURE_STORAGE_SAS_TOKEN") != "":
		return container.NewClientWithNoCredential(address, options) // the token is in the address
	case connection != "":
		return container.NewClientFromConnectionString(connection, string(name), options)
	}
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, withDetail(errNoCredentials, err)
	}
	return container.NewClient(address, credential, options)
}

// marksFolder reports whether metadata has the mark that blobfuse and a hierarchical namespace give
// a folder's blob.
func marksFolder(metadata map[string]*string) bool {
	for name, value := range metadata {
		if strings.EqualFold(name, "hdi_isfolder") {
			return strings.EqualFold(valueOf(value), "true")
		}
	}
	return false
}

func (a azureService) stat(ctx context.Context, name string) (object, error) {
	p, err := a.container.NewBlobClient(name).GetProperties(ctx, nil)
	if err != nil {
		return object{}, err
	}
	return object{
		name: name, size: valueOf(p.ContentLength), modTime: valueOf(p.LastModified),
		etag: string(valueOf(p.ETag)), isMarked: marksFolder(p.Metadata),
	}, nil
}

func (a azureService) list(ctx context.Context, q query) (page []object, next string, err error) {
	out, err := a.container.NewListBlobsHierarchyPager(q.delimiter, &container.ListBlobsHierarchyOptions{
		Prefix: optional(q.prefix), MaxResults: &q.limit, Marker: optional(q.token),
		StartFrom: optional(q.from),
		Include:   container.ListBlobsInclude{Metadata: true},
	}).NextPage(ctx)
	if err != nil {
		return nil, "", err
	}
	segment := valueOf(out.Segment)
	for _, item := range segment.BlobItems {
		p := valueOf(item.Properties)
		page = append(page, object{
			name: valueOf(item.Name), size: valueOf(p.ContentLength), modTime: valueOf(p.LastModified),
			etag: string(valueOf(p.ETag)), isMarked: marksFolder(item.Metadata),
		})
	}
	for _, folder := range segment.BlobPrefixes {
		page = append(page, object{name: valueOf(folder.Name), isPrefix: true})
	}
	return page, valueOf(out.NextMarker), nil
}

func (a azureService) open(ctx context.Context, o object, s span) (content, error) {
	out, err := a.container.NewBlobClient(o.name).DownloadStream(ctx, &blob.DownloadStreamOptions{
		Range:            blob.HTTPRange{Offset: s.start, Count: s.end - s.start},
		AccessConditions: ifUnchanged(o),
	})
	version := object{etag: string(valueOf(out.ETag))}
	return content{body: out.Body, version: version, contentRange: valueOf(out.ContentRange)}, err
}

func (a azureService) remove(ctx context.Context, o object) error {
	options := &blob.DeleteOptions{AccessConditions: ifUnchanged(o)}
	_, err := a.container.NewBlobClient(o.name).Delete(ctx, options)
	return err
}

// ifUnchanged returns the condition that a blob still has the object's ETag, if that is known.
func ifUnchanged(o object) *blob.AccessConditions {
	var condition blob.ModifiedAccessConditions
	if o.etag != "" {
		condition.IfMatch = new(azcore.ETag(o.etag))
	}
	return &blob.AccessConditions{ModifiedAccessConditions: &condition}
}

// azureBlockSize keeps each request short on a slow link, since Azurite ends one after five
// minutes. With Azure's 50,000 blocks it allows an object of 195 GiB.
const azureBlockSize = 4 << 20

func (azureService) prepareUpload(as func(any) bool) error {
	var options *azblob.UploadStreamOptions
	if !as(&options) {
		return errors.New("gocloud does not expose its Azure upload options")
	}
	options.BlockSize = min(options.BlockSize, azureBlockSize)
	return nil
}

var azureKinds = map[bloberror.Code]error{
	bloberror.ContainerNotFound:         ErrNoBucket,
	bloberror.BlobAlreadyExists:         fs.ErrExist,
	bloberror.ConditionNotMet:           fs.ErrExist,
	bloberror.InvalidRange:              errPastEnd,
	bloberror.BlobArchived:              errArchived,
	bloberror.AuthenticationFailed:      errBadCredentials,
	bloberror.InvalidAuthenticationInfo: errBadCredentials,
}

func (azureService) kindOf(err error) error {
	if failed, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok {
		if failed.RawResponse == nil || isTemporary(failed.RawResponse.StatusCode) {
			return nil
		}
		return errBadCredentials
	}
	// Azidentity does not export this error's type.
	if strings.Contains(err.Error(), "failed to acquire a token") {
		return errNoCredentials
	}
	if isUnknownHost(err, ".blob.core.windows.net") {
		return errNoSuchService
	}
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return nil
	}
	if kind, known := azureKinds[bloberror.Code(answer.ErrorCode)]; known {
		return kind
	}
	switch answer.StatusCode {
	case http.StatusNotFound:
		return errNoObject
	case http.StatusUnauthorized:
		return errBadCredentials
	case http.StatusForbidden:
		return errDenied
	}
	return nil
}
