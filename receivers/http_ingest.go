package receivers

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
)

const (
	maxRequestBytes   = 64 << 20 // both as sent and decompressed
	maxRequestRecords = 1 << 20
	maxKeyBytes       = 255
	maxOpenRequests   = 1024
	maxOpenBytes      = 2 * maxRequestBytes // of the bodies of all open requests
	storeTimeout      = 30 * time.Second
)

// A refusal is an answer other than 200.
type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string { return r.reason }

var (
	errBusy     = refusal{http.StatusTooManyRequests, "the job is behind: send the request again later"}
	errTooLarge = refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf(
		"a request may hold %d MiB and %d records: send smaller ones", maxRequestBytes>>20, maxRequestRecords)}
)

// A receipt is the body of every answer.
type receipt struct {
	Accepted int    `json:"accepted"`
	Rejected int    `json:"rejected"` // records that became dead letters
	Error    string `json:"error,omitempty"`
}

// ingest stores the rows of HTTP requests in an inbox.
type ingest[T any] struct {
	format          formats.Format[T]
	token           []byte
	inbox           dstream.Inbox[T]
	requests, bytes *semaphore.Weighted
}

func newIngest[T any](format formats.Format[T], token dstream.Secret, inbox dstream.Inbox[T]) *ingest[T] {
	return &ingest[T]{
		format: format, token: []byte(token.Reveal()), inbox: inbox,
		requests: semaphore.NewWeighted(maxOpenRequests), bytes: semaphore.NewWeighted(maxOpenBytes),
	}
}

// wait returns once no request is using the inbox, and none will.
func (in *ingest[T]) wait() { _ = in.requests.Acquire(context.Background(), maxOpenRequests) }

func (in *ingest[T]) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := in.take(r)
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		status := statusOf(err)
		switch status {
		case http.StatusTooManyRequests, http.StatusServiceUnavailable:
			w.Header().Set("Retry-After", "1")
		case http.StatusUnauthorized:
			w.Header().Set("WWW-Authenticate", "Bearer")
		case http.StatusMethodNotAllowed:
			w.Header().Set("Allow", http.MethodPost)
		}
		w.WriteHeader(status)
		answer.Error = err.Error()
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.status
	}
	if dstream.IsTransient(err) {
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func (in *ingest[T]) take(r *http.Request) (receipt, error) {
	if err := in.admit(r); err != nil {
		return receipt{}, err
	}
	if in.inbox.Full() || !in.requests.TryAcquire(1) {
		return receipt{}, errBusy
	}
	defer in.requests.Release(1)
	body := &meteredBody{budget: in.bytes}
	defer body.release()
	block, err := in.decode(r, body)
	if err != nil || len(block.Rows)+len(block.Rejected) == 0 {
		return receipt{}, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), storeTimeout)
	defer cancel()
	if err := in.inbox.Store(ctx, block); err != nil {
		return receipt{}, refusal{http.StatusServiceUnavailable,
			"the rows may not have been stored: send them again, with the same Idempotency-Key"}
	}
	answer := receipt{Accepted: len(block.Rows), Rejected: len(block.Rejected)}
	if answer.Rejected > 0 {
		answer.Error = block.Rejected[0].Position + ": " + block.Rejected[0].Error
	}
	return answer, nil
}

// admit judges a request by its headers.
func (in *ingest[T]) admit(r *http.Request) error {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	hasToken := strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(token), in.token) == 1
	switch {
	case len(in.token) > 0 && !hasToken:
		return refusal{http.StatusUnauthorized, "send the source's token as Authorization: Bearer TOKEN"}
	case len(in.token) == 0 && r.Header.Get("Origin") != "":
		// Any web page that is open on this machine can post to loopback.
		return refusal{http.StatusForbidden, "a source without a bearer token takes no requests from web pages"}
	case r.Method != http.MethodPost:
		return refusal{http.StatusMethodNotAllowed, "send records with POST"}
	case r.ContentLength > maxRequestBytes:
		return errTooLarge
	case len(r.Header.Get("Idempotency-Key")) > maxKeyBytes:
		return fmt.Errorf("an Idempotency-Key may have %d bytes", maxKeyBytes)
	default:
		return nil
	}
}

func (in *ingest[T]) decode(r *http.Request, body *meteredBody) (dstream.Block[T], error) {
	block := dstream.Block[T]{Key: r.Header.Get("Idempotency-Key")}
	records, err := body.open(r)
	if err != nil {
		return block, err
	}
	name := "request " + cmp.Or(block.Key, "from "+r.RemoteAddr)
	err = in.format.Scan(records, func(rows []T, bad []formats.BadRecord) error {
		gather(&block, name, rows, bad)
		if len(block.Rows)+len(block.Rejected) > maxRequestRecords {
			return errTooLarge
		}
		return nil
	})
	return block, err
}
