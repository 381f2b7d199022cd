package store

import (
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
)

// SkipBackOff has an S3 store retry without pausing.
func SkipBackOff(s Store) {
	var client *awss3.Client
	s.(*s3).bucket.As(&client)
	*client = *awss3.New(client.Options(), func(o *awss3.Options) {
		o.Retryer = retry.AddWithMaxBackoffDelay(o.Retryer, time.Nanosecond)
	})
}
