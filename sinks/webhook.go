package sinks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/pause"
)

const (
	webhookTimeout = 30 * time.Second
	maxRetryAfter  = 5 * time.Minute
)

// Webhook posts each row to a URL as JSON, in order and at least once, with the row's key in the
// header Idempotency-Key. An answer of 2xx settles the row, and 400, 409, 413 or 422 makes it a dead
// letter. After anything else it is sent again, with back-off. Redirects are not followed. Only the
// URL's host appears in names and errors, since the rest often holds a secret.
func Webhook[T any](url string, options ...WebhookOption) dstream.Sink[T] {
	w := webhook[T]{webhookOptions{url: url, header: http.Header{"Content-Type": {"application/json"}}, rows: 1}}
	for _, option := range options {
		option(&w.webhookOptions)
	}
	return w
}

// A WebhookOption configures [Webhook].
type WebhookOption func(*webhookOptions)

type webhookOptions struct {
	url     string
	header  http.Header
	batched bool
	rows    int
}

// Header sets a header of each request.
func Header(name, value string) WebhookOption {
	return func(o *webhookOptions) { o.header.Set(name, value) }
}

// BearerToken sends the header "Authorization: Bearer TOKEN", unless the token is empty.
func BearerToken(token dstream.Secret) WebhookOption {
	if token.Reveal() == "" {
		return func(*webhookOptions) {}
	}
	return Header("Authorization", "Bearer "+token.Reveal())
}

// Batched posts up to n rows at once, as a JSON array of {"key": ..., "row": ...}. A request that is
// refused is sent again in halves, to find the rows at fault.
func Batched(n int) WebhookOption { return func(o *webhookOptions) { o.batched, o.rows = true, n } }

type webhook[T any] struct{ webhookOptions }

func (w webhook[T]) Info() dstream.SinkInfo {
	target, err := url.Parse(w.url)
	if err != nil {
		return dstream.SinkInfo{Name: "webhook"}
	}
	return dstream.SinkInfo{Name: fmt.Sprintf("webhook %s/%04x", target.Host, uint16(xxh3.HashString(target.Path)))}
}

func (webhook[T]) Encode(part []byte, rows []T) ([]byte, error) { return appendJSON(part, rows) }

func (w webhook[T]) Open(_ context.Context, output dstream.Output) (dstream.Publisher, error) {
	target, err := url.Parse(w.url)
	if err != nil || target.Host == "" || (target.Scheme != "http" && target.Scheme != "https") {
		return nil, errors.New("the webhook's URL is not valid: write http://HOST/PATH or https://HOST/PATH")
	}
	if w.rows < 1 {
		return nil, fmt.Errorf("a webhook cannot be Batched by %d rows: the least is 1", w.rows)
	}
	p := &poster{webhookOptions: w.webhookOptions, host: target.Host, client: &http.Client{
		Timeout:       webhookTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	return &courier[json.RawMessage]{output: output, decode: splitLines, send: p.post, maxRows: w.rows}, nil
}

func splitLines(part []byte) ([]json.RawMessage, error) {
	var rows []json.RawMessage
	for line := range bytes.Lines(part) {
		rows = append(rows, bytes.TrimSuffix(line, []byte("\n")))
	}
	return rows, nil
}

type poster struct {
	webhookOptions
	host      string
	client    *http.Client
	notBefore time.Time // as the last Retry-After asked
}

func (p *poster) post(ctx context.Context, rows []Item[json.RawMessage]) error {
	if !pause.For(ctx, time.Until(p.notBefore)) {
		return ctx.Err()
	}
	request, err := p.request(ctx, rows)
	if err != nil {
		return err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return fmt.Errorf("post to %s: %w", p.host, errors.Unwrap(err)) // without the URL
	}
	defer response.Body.Close()
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	if response.StatusCode/100 == 2 {
		return nil
	}
	err = fmt.Errorf("%s answered %s: %.200q", p.host, response.Status, bytes.TrimSpace(reason))
	switch response.StatusCode {
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return Reject(err)
	}
	if seconds, bad := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32); bad == nil {
		p.notBefore = time.Now().Add(min(time.Duration(seconds)*time.Second, maxRetryAfter))
	}
	return err
}

func (p *poster) request(ctx context.Context, rows []Item[json.RawMessage]) (_ *http.Request, err error) {
	header, body := p.header.Clone(), []byte(rows[0].Row)
	if p.batched {
		if body, err = appendJSON(nil, [][]Item[json.RawMessage]{rows}); err != nil {
			return nil, err
		}
	} else {
		header.Set("Idempotency-Key", rows[0].Key)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	return request, nil
}
