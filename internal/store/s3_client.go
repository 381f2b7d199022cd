package store

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
)

const (
	// silence is how long a connection may deliver nothing.
	silence = time.Minute
	// outageAttempts, with the client's back-off, ride out about a minute of errors.
	outageAttempts = 10
)

// persevere changes a bucket's client, which by itself waits for ever for an answer, and gives up on
// errors within seconds. It still does the latter until worked is set, so that a wrong URL fails soon.
func persevere(bucket *blob.Bucket, worked *atomic.Bool) {
	var client *awss3.Client
	bucket.As(&client)
	*client = *awss3.New(client.Options(), func(o *awss3.Options) {
		o.Retryer = patient{o.Retryer, worked}
		o.HTTPClient = o.HTTPClient.(*awshttp.BuildableClient).WithReadTimeout(silence).WithTransportOptions(countWrites)
	})
}

// countWrites has sending put off the read timeout, which would otherwise run while a connection is idle or uploading.
func countWrites(t *http.Transport) {
	dial := t.DialContext
	t.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return sending{conn}, nil
	}
}

type sending struct{ net.Conn }

func (s sending) Write(p []byte) (int, error) {
	_ = s.SetReadDeadline(time.Now().Add(silence)) // if the connection is broken, writing says so
	return s.Conn.Write(p)
}

type patient struct {
	aws.Retryer
	worked *atomic.Bool
}

func (p patient) MaxAttempts() int {
	if p.worked.Load() {
		return outageAttempts
	}
	return p.Retryer.MaxAttempts()
}

// A download hides that a broken connection is an unexpected EOF, which would pass for a file that is cut short.
type download struct{ io.ReadCloser }

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // only a bare EOF is the end
		err = fmt.Errorf("the download broke off: %s", err.Error())
	}
	return n, err
}
