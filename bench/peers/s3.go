package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"
)

// connectionSpeed is about what one connection to a cloud's store carries, in bytes a second.
const connectionSpeed = 80e6

// s3Environment has made-up credentials, and keeps the AWS SDK from looking for the user's.
var s3Environment = []string{
	"AWS_ACCESS_KEY_ID=peers", "AWS_SECRET_ACCESS_KEY=peers", "AWS_EC2_METADATA_DISABLED=true",
	"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
}

// serveAsS3 starts a server on loopback that has one file as its only object, and returns the
// object's URL. It answers HEAD and GET, with ranges and conditions, which is all that reading
// from S3 takes. A full emulator would take processor time from the job that is being measured.
func serveAsS3(path string) (url string, stop func()) {
	object := "traces/" + filepath.Base(path)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/"+object {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("ETag", `"the-only-version"`)
		w.Header().Set("Content-Type", "application/json")
		http.ServeFile(throttledResponse{w}, r, path)
	}))
	const format = "s3://%s?endpoint=%s&use_path_style=true&region=us-east-1"
	return fmt.Sprintf(format, object, server.URL), server.Close
}

// A throttledResponse sends a file at no more than connectionSpeed. HTTP/1.1 has one response on a
// connection at a time, so this is the limit of each connection.
type throttledResponse struct{ http.ResponseWriter }

// ReadFrom is how http.ServeFile sends the content.
func (w throttledResponse) ReadFrom(r io.Reader) (sent int64, err error) {
	content, ok := r.(*io.LimitedReader)
	if !ok {
		return 0, fmt.Errorf("cannot throttle a %T", r)
	}
	for start := time.Now(); sent < content.N && err == nil; {
		step := min(512<<10, content.N-sent)
		due := time.Duration(float64(sent+step) / connectionSpeed * float64(time.Second))
		time.Sleep(time.Until(start.Add(due)))
		// Copying from the file itself lets the kernel send it without a copy.
		step, err = io.CopyN(w.ResponseWriter, content.R, step)
		sent += step
	}
	return sent, err
}
