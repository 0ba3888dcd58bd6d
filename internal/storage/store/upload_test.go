package store

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
)

func isCompose(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/compose") }

// isPart matches a request that carries one part of an upload.
func isPart(r *http.Request) bool {
	query := r.URL.Query()
	return query.Has("partNumber") || query.Has("blockid") ||
		strings.HasSuffix(query.Get("name"), partSuffix)
}

func TestAnUploadUsesSeveralConnections(t *testing.T) {
	for server, start := range testbed.Buckets {
		t.Run(server, func(t *testing.T) {
			var parts atomic.Int32
			allAreUnderWay := make(chan struct{})
			b := start(t).Behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if isPart(r) {
					if parts.Add(1) == partsAtOnce {
						close(allAreUnderWay)
					}
					testbed.Hold(r, allAreUnderWay)
				}
				server.ServeHTTP(w, r)
			})
			s := open(t, b.URL(""))
			ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
			defer cancel()
			must(t, WriteFile(ctx, s, "k", Exclusive, large()))
			if parts.Load() < partsAtOnce {
				t.Errorf("it was sent in %d parts", parts.Load())
			}
			wantContent(t, s, "k", large())
			wantKeys(t, s, "", "k")
		})
	}
}

func TestManyPartsAreJoinedInOrder(t *testing.T) {
	s := open(t, testbed.GCS(t).URL(""))
	u := s.(*bucket).client.service.(*gcsService).newComposedUpload(t.Context(), "k", "", Exclusive)
	want := large()[:maxComposed+2]
	for i := range want {
		_, err := u.Write(want[i : i+1])
		must(t, err)
		u.sendCurrent()
	}
	must(t, u.Close())
	wantContent(t, s, "k", want)
	wantKeys(t, s, "", "k")
}

func TestAFailedUploadToGCSLeavesNoPart(t *testing.T) {
	b := testbed.GCS(t)
	isSecondPart := func(r *http.Request) bool {
		return strings.HasSuffix(r.URL.Query().Get("name"), "-1"+partSuffix)
	}
	isExclusiveCompose := func(r *http.Request) bool {
		return isCompose(r) && r.URL.Query().Get("ifGenerationMatch") == "0"
	}
	for want, fault := range map[error]testbed.Fault{
		fs.ErrPermission: b.RefuseWhen(isSecondPart, http.StatusForbidden, "forbidden"),
		fs.ErrExist:      b.RefuseWhen(isExclusiveCompose, http.StatusPreconditionFailed, "conditionNotMet"),
	} {
		s := open(t, b.Behind(t, fault).URL(""))
		if err := WriteFile(t.Context(), s, "k", Exclusive, large()); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		wantKeys(t, s, "")
	}
}

func TestNoPartsAreMadeWhereRemovingThemFailsOrCosts(t *testing.T) {
	for name, fault := range map[string]func(testbed.Bucket) testbed.Fault{
		"deleting is denied": func(b testbed.Bucket) testbed.Fault {
			return b.RefuseWhen(testbed.IsDelete, http.StatusForbidden, "forbidden")
		},
		"the storage class is cold": func(testbed.Bucket) testbed.Fault {
			return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if r.URL.Query().Get("name") != checkKey {
					server.ServeHTTP(w, r)
					return
				}
				answer := httptest.NewRecorder()
				server.ServeHTTP(answer, r)
				_, _ = w.Write(bytes.ReplaceAll(answer.Body.Bytes(), []byte("STANDARD"), []byte("COLDLINE")))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := testbed.GCS(t)
			s := open(t, b.Behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if isPart(r) {
					t.Errorf("it sends %s", r.URL)
				}
				fault(b)(w, r, server)
			}).URL(""))
			must(t, WriteFile(t.Context(), s, "k", Exclusive, large()))
			wantContent(t, s, "k", large())
		})
	}
}
