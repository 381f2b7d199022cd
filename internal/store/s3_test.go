package store_test

import (
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/store/storetest"
)

func TestS3ServerWithoutExclusiveCreateIsRefused(t *testing.T) {
	var written atomic.Bool
	agreeable := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "/.tmp/") {
			written.Store(true)
		}
	}))
	defer agreeable.Close()
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test")
	s := open(t, "s3://bucket/job?use_path_style=true&region=test&endpoint="+agreeable.URL)

	err := store.Put(t.Context(), s, "f", nil)
	require.ErrorContains(t, err, "ignores If-None-Match")
	require.True(t, fault.IsPermanent(err))
	require.False(t, written.Load())
}

func TestS3MissingBucketIsNotAnEmptyStore(t *testing.T) {
	u, err := url.Parse(storetest.S3(t))
	require.NoError(t, err)
	u.Host += "-missing"
	_, err = open(t, u.String()).List(t.Context(), "")
	require.ErrorContains(t, err, "bucket does not exist")
	require.NotErrorIs(t, err, fs.ErrNotExist)
}

func TestS3CommitSurvivesALostAnswer(t *testing.T) {
	location := storetest.S3(t)
	u, err := url.Parse(location)
	require.NoError(t, err)
	server, err := url.Parse(u.Query().Get("endpoint"))
	require.NoError(t, err)
	var puts atomic.Int64
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = server.Scheme, server.Host },
		ModifyResponse: func(r *http.Response) error {
			if r.Request.Method == http.MethodPut && strings.HasSuffix(r.Request.URL.Path, "/f") && puts.Add(1) == 1 {
				r.StatusCode = http.StatusBadGateway
			}
			return nil
		},
	})
	defer proxy.Close()

	s := open(t, strings.Replace(location, server.String(), proxy.URL, 1))
	put(t, s, "f", "once")
	require.EqualValues(t, 2, puts.Load())
	require.Equal(t, "once", get(t, s, "f"))
}

// mockS3 opens a store on a server that only refuses to create a file twice, and leaves the file "f" to serve.
func mockS3(t *testing.T, serve http.HandlerFunc) store.Store {
	var created sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/f") {
			serve(w, r)
		} else if _, taken := created.LoadOrStore(r.URL.Path, true); taken && r.Method == http.MethodPut {
			w.WriteHeader(http.StatusPreconditionFailed)
			_, _ = io.WriteString(w, "<Error><Code>PreconditionFailed</Code></Error>")
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test")
	return open(t, "s3://bucket/job?use_path_style=true&region=test&endpoint="+server.URL)
}

func TestS3DownloadThatBreaksOffIsNotAShortFile(t *testing.T) {
	s := mockS3(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "the start")
	})
	_, err := store.Get(t.Context(), s, "f")
	require.ErrorContains(t, err, "broke off")
	require.NotErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestS3IsTriedLongerOnceItHasWorked(t *testing.T) {
	var tries atomic.Int64
	s := mockS3(t, func(w http.ResponseWriter, _ *http.Request) {
		if tries.Add(1) <= 8 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	store.SkipBackOff(s)
	_, err := s.Size(t.Context(), "f")
	require.ErrorContains(t, err, "503")
	require.EqualValues(t, 3, tries.Load())
	put(t, s, "f", "after five more failures")
	require.EqualValues(t, 9, tries.Load())
}
