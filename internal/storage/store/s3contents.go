package store

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// takeContents is an option for a listing that reads its objects into page, and leaves the rest of
// the answer to the SDK. The SDK's XML decoder would take 40% of the processor time of a warm ls.
// If the answer is not in the plain form that servers write, page stays empty and the SDK gets all.
func takeContents(page *[]object) func(*s3.Options) {
	take := middleware.DeserializeMiddlewareFunc("takeContents", func(
		ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler,
	) (middleware.DeserializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleDeserialize(ctx, in)
		answer, ok := out.RawResponse.(*smithyhttp.Response)
		if err != nil || !ok || answer.StatusCode != http.StatusOK {
			return out, metadata, err
		}
		defer answer.Body.Close()
		var body strings.Builder
		if _, err := io.Copy(&body, answer.Body); err != nil {
			return out, metadata, err
		}
		var rest string
		*page, rest = cutContents(body.String())
		answer.Body = io.NopCloser(strings.NewReader(rest))
		return out, metadata, nil
	})
	return s3.WithAPIOptions(func(stack *middleware.Stack) error {
		return stack.Deserialize.Add(take, middleware.After)
	})
}

// cutContents returns the objects of a listing, and the document without them. If it cannot read
// them all, it returns none and the whole document.
func cutContents(document string) (page []object, rest string) {
	const opening, closing = "<Contents>", "</Contents>"
	// Outside of comments and CDATA sections, a "<" always starts a tag.
	if strings.Contains(document, "<!") {
		return nil, document
	}
	elements := strings.Split(document, opening)
	rest = elements[0]
	for _, text := range elements[1:] {
		element, after, isClosed := strings.Cut(text, closing)
		o, isPlain := readContents(element)
		if !isClosed || !isPlain {
			return nil, document
		}
		page = append(page, o)
		rest += strings.TrimSpace(after)
	}
	if strings.Contains(rest, "Contents") {
		return nil, document
	}
	return page, rest
}

var escapedQuotes = strings.NewReplacer("&quot;", `"`, "&#34;", `"`)

// readContents reads one object. It reports false if a field is missing or needs XML's decoding.
func readContents(element string) (o object, isPlain bool) {
	field := func(opening string) string {
		_, text, _ := strings.Cut(element, opening)
		text, _, _ = strings.Cut(text, "<")
		return text
	}
	// Without copies, an object that is kept would hold on to the whole document.
	o.name = strings.Clone(field("<Key>"))
	o.etag = strings.Clone(escapedQuotes.Replace(field("<ETag>")))
	var sizeErr, timeErr error
	o.size, sizeErr = strconv.ParseInt(field("<Size>"), 10, 64)
	o.modTime, timeErr = time.Parse(time.RFC3339, field("<LastModified>"))
	isWhole := o.name != "" && o.etag != "" && cmp.Or(sizeErr, timeErr) == nil
	return o, isWhole && !strings.ContainsAny(o.name+o.etag, "&\r")
}
