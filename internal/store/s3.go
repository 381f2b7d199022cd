package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/smithy-go"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
	"gocloud.dev/gcerrors"

	"github.com/weirstream/weir/internal/fault"
)

// s3 is a Store in a bucket of an S3-compatible server.
type s3 struct {
	bucket    *blob.Bucket
	location  string      // for messages
	exclusive atomic.Bool // the server has been seen to honour exclusive create
}

func openS3(ctx context.Context, location string) (Store, error) {
	u, err := url.Parse(location)
	if err != nil || u.Host == "" || u.User != nil { // the URL may hold a secret, so it is not quoted
		return nil, errors.New("the checkpoint URL must be s3://BUCKET/FOLDER, with credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	// Files carry checksums of their own, and the client would log every answer that has none.
	u.RawQuery += "&response_checksum_validation=when_required"
	bucket, err := new(s3blob.URLOpener).OpenBucketURL(ctx, u)
	if err != nil {
		return nil, err
	}
	folder := strings.Trim(u.Path, "/")
	s := &s3{bucket: bucket, location: "s3://" + path.Join(u.Host, folder)}
	persevere(bucket, &s.exclusive)
	if folder != "" {
		s.bucket = blob.PrefixedBucket(bucket, folder+"/")
	}
	return s, nil
}

// failure puts an error in the terms of Store. A missing bucket is a mistake, not a missing file.
func (s *s3) failure(op Op, name string, err error) error {
	if err == nil {
		return nil
	}
	if serverCode(err) == "NoSuchBucket" {
		err = fault.Permanent(errors.New("the bucket does not exist: create it first"))
	} else if gcerrors.Code(err) == gcerrors.NotFound {
		err = fs.ErrNotExist
	}
	return &fs.PathError{Op: string(op), Path: s.location + "/" + name, Err: err}
}

func serverCode(err error) string {
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		return e.ErrorCode()
	}
	return ""
}

func (s *s3) Create(ctx context.Context, name string) (Writer, error) {
	if err := admit(ctx, name); err != nil {
		return nil, err
	}
	if !s.exclusive.Load() {
		if err := s.checkExclusive(ctx); err != nil {
			return nil, err
		}
		s.exclusive.Store(true)
	}
	return s.create(ctx, name)
}

// checkExclusive refuses a server that lets a file be created twice, since fencing rests on that.
func (s *s3) checkExclusive(ctx context.Context) error {
	name := scratch + "/" + rand.Text()
	touch := func() error {
		w, err := s.create(ctx, name)
		if err != nil {
			return err
		}
		return w.Commit()
	}
	if err := touch(); err != nil {
		return err
	}
	second := touch()
	deleted := s.failure(OpDelete, name, s.bucket.Delete(ctx, name))
	switch {
	case second == nil:
		return fault.Permanent(fmt.Errorf("the server of %s ignores If-None-Match, so two drivers could overwrite each other: use one with conditional writes", s.location))
	case errors.Is(second, fs.ErrExist):
		return deleted
	}
	return second
}

func (s *s3) Append(ctx context.Context, name string, _ []byte) error {
	if err := admit(ctx, name); err != nil {
		return err
	}
	return s.failure(OpAppend, name, errors.ErrUnsupported)
}

func (s *s3) Overwrite(ctx context.Context, name string, data []byte) error {
	if err := admit(ctx, name); err != nil {
		return err
	}
	return s.failure(OpOverwrite, name, s.bucket.WriteAll(ctx, name, data, nil))
}

func (s *s3) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	if err := admit(ctx, name); err != nil {
		return nil, err
	}
	r, err := s.bucket.NewRangeReader(ctx, name, offset, -1, nil)
	if serverCode(err) == "InvalidRange" { // nothing follows offset
		return http.NoBody, nil
	}
	if err != nil {
		return nil, s.failure(OpOpen, name, err)
	}
	return download{r}, nil
}

func (s *s3) Size(ctx context.Context, name string) (int64, error) {
	if err := admit(ctx, name); err != nil {
		return 0, err
	}
	attributes, err := s.bucket.Attributes(ctx, name)
	if err != nil {
		return 0, s.failure(OpSize, name, err)
	}
	return attributes.Size, nil
}

func (s *s3) List(ctx context.Context, folder string) ([]File, error) {
	prefix, err := admitFolder(ctx, folder)
	if err != nil {
		return nil, err
	}
	var files []File
	objects := s.bucket.List(&blob.ListOptions{Prefix: prefix})
	for {
		o, err := objects.Next(ctx)
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection, not the end
			slices.SortFunc(files, byName)
			return files, nil
		}
		if err != nil {
			return nil, s.failure(OpList, folder, err)
		}
		if validName(o.Key) { // not a probe, nor a marker of a folder
			files = append(files, File{o.Key, o.Size})
		}
	}
}

func (s *s3) Delete(ctx context.Context, name string) error {
	if err := admit(ctx, name); err != nil {
		return err
	}
	return unlessMissing(s.failure(OpDelete, name, s.bucket.Delete(ctx, name)))
}

func (s *s3) Close() error { return s.bucket.Close() }
