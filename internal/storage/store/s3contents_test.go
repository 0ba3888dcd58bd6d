package store

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
)

func TestObjectsAreReadFromAListingAsTheSDKReadsThem(t *testing.T) {
	const plain = `<Contents><Key>run/a.json</Key><LastModified>2026-01-02T03:04:05.678Z</LastModified>` +
		`<ETag>&#34;abc&#34;</ETag><Size>12</Size><Owner><ID>me</ID></Owner></Contents>`
	var document string
	b := testbed.FakeS3(t, func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, document) })
	})
	service := open(t, b.URL("")).(*bucket).client.service
	for name, c := range map[string]struct {
		old, changed string
		isPlain      bool
	}{
		"plain":        {"a.json", "b.json", true},
		"indented":     {"><", ">\n  <", true},
		"named quotes": {"&#34;", "&quot;", true},
		"an entity":    {"a.json", "a&amp;b", false},
		"CDATA":        {"run/a.json", "<![CDATA[</Contents>]]>", false},
		"an attribute": {"<Contents>", `<Contents kind="file">`, false},
		"no ETag":      {"ETag>", "Other>", false},
	} {
		t.Run(name, func(t *testing.T) {
			document = "<ListBucketResult>" + plain + strings.ReplaceAll(plain, c.old, c.changed) +
				"<NextContinuationToken>more</NextContinuationToken></ListBucketResult>"
			if page, _ := cutContents(document); (len(page) > 0) != c.isPlain {
				t.Errorf("%d objects are read without the SDK", len(page))
			}
			got, next, err := service.list(t.Context(), query{limit: 10})
			must(t, err)
			document += "<!-- This leaves all of it to the SDK. -->"
			want, _, err := service.list(t.Context(), query{limit: 10})
			must(t, err)
			if len(want) != 2 || !slices.Equal(got, want) || next != "more" {
				t.Errorf("got %+v and the token %q, want %+v", got, next, want)
			}
		})
	}
}
