package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/rpc"
)

const maxBody = 1 << 20

func (s *Server) routeAPI(routes *http.ServeMux) {
	routes.Handle("GET /api/v1/status", s.public(relay(s, api.GetStatus, nothing)))
	routes.Handle("GET /api/v1/batches", s.public(relay(s, api.GetBatches, batchLimit)))
	routes.Handle("GET /api/v1/timeline", s.public(relay(s, api.GetTimeline, nothing)))
	routes.Handle("GET /api/v1/diagnosis", s.public(relay(s, api.Diagnose, nothing)))
	routes.Handle("GET /api/v1/samples", s.private(relay(s, api.GetSamples, nothing)))
	routes.Handle("GET /api/v1/state/{name...}", s.private(relay(s, api.Query, stateQuery)))
	routes.Handle("POST /api/v1/tune", s.private(relay(s, api.Tune, body[map[string]string])))
	routes.Handle("POST /api/v1/rebalance", s.private(relay(s, api.Rebalance, body[api.Shape])))
	routes.Handle("POST /api/v1/stop", s.private(relay(s, api.Stop, nothing)))
}

// relay serves a call of the driver as JSON.
func relay[Req, Resp any](s *Server, call rpc.Call[Req, Resp], parse func(*http.Request) (Req, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		request, err := parse(r)
		if err != nil {
			fail(w, http.StatusBadRequest, err)
			return
		}
		conn, err := s.conn()
		if err != nil {
			fail(w, http.StatusServiceUnavailable, err)
			return
		}
		switch answer, err := call.Do(r.Context(), conn, request); {
		case errors.Is(err, rpc.ErrUnavailable):
			fail(w, http.StatusServiceUnavailable, err)
		case err != nil:
			fail(w, http.StatusUnprocessableEntity, err)
		default:
			respond(w, http.StatusOK, answer)
		}
	})
}

func nothing(*http.Request) (struct{}, error) { return struct{}{}, nil }

func body[T any](r *http.Request) (value T, _ error) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		return value, fmt.Errorf("cannot read the request's JSON: %w", err)
	}
	return value, nil
}

func batchLimit(r *http.Request) (int, error) { return limit(r, 100) }

func stateQuery(r *http.Request) (q api.StateQuery, err error) {
	q.State = r.PathValue("name")
	if r.URL.Query().Has("key") {
		q.Key = new(r.URL.Query().Get("key"))
	}
	q.Limit, err = limit(r, 0)
	return q, err
}

func limit(r *http.Request, otherwise int) (int, error) {
	text := r.URL.Query().Get("limit")
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("the limit cannot be %q; give a whole number from 1", text)
	}
	return n, nil
}

func respond(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // it fails only if the caller has gone
}

func fail(w http.ResponseWriter, status int, err error) {
	respond(w, status, map[string]string{"error": err.Error()})
}
