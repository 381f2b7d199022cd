package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"
)

const connectTimeout = 5 * time.Second

// A Client is a Conn to one address. It connects on first use and again after a loss. While the peer
// is known to be down, calls fail at once.
type Client struct {
	addr string
	conn *grpc.ClientConn
}

func (n Network) client(addr string) *Client {
	// The dialler holds the address, so that gRPC never has to parse it as a URL.
	conn, err := grpc.NewClient("passthrough:///weir",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return n.dial(ctx, addr) }),
		grpc.WithTransportCredentials(n.credentials),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)), // a shuffle block may be as large as Arrow allows
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(connWindow),
		grpc.WithReadBufferSize(bufferSize),
		grpc.WithWriteBufferSize(bufferSize),
		grpc.WithDisableRetry(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 8 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: connectTimeout,
		}),
	)
	if err != nil {
		panic(fmt.Errorf("rpc: gRPC refused fixed options: %w", err))
	}
	return &Client{addr, conn}
}

// Addr returns the peer's address.
func (c *Client) Addr() string { return c.addr }

// GRPC returns the underlying connection, for other services such as Arrow Flight.
func (c *Client) GRPC() *grpc.ClientConn { return c.conn }

var (
	serverStream = &grpc.StreamDesc{ServerStreams: true}
	useFrames    = grpc.CallContentSubtype(frameCodec{}.Name())
)

func (c *Client) invoke(ctx context.Context, method string, req any, recv func(any) error) error {
	body, err := pack(req)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.conn.NewStream(ctx, serverStream, method, useFrames)
	if err != nil {
		return c.explain(ctx, err)
	}
	// After io.EOF from SendMsg, RecvMsg gives the cause.
	if err := stream.SendMsg(&frame{body: body}); err != nil && !errors.Is(err, io.EOF) {
		return c.explain(ctx, err)
	}
	for {
		var reply frame
		switch err := stream.RecvMsg(&reply); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return c.explain(ctx, err)
		case reply.failed:
			return readError(reply.body)
		}
		if err := recv(reply.body); err != nil {
			return err
		}
	}
}

func (c *Client) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// The server may notice the deadline before the context's timer does.
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return unavailable(c.addr, err)
}

// A Pool keeps one Client for each address. It is safe for concurrent use.
type Pool struct {
	network Network
	mu      sync.Mutex
	clients map[string]*Client // nil once closed
}

// NewPool returns an empty pool that dials on network.
func NewPool(network Network) *Pool {
	return &Pool{network: network, clients: map[string]*Client{}}
}

// Get returns the client for addr, without waiting for a connection.
func (p *Pool) Get(addr string) *Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.clients[addr]; c != nil {
		return c
	}
	c := p.network.client(addr)
	if p.clients == nil {
		_ = c.conn.Close()
		return c
	}
	p.clients[addr] = c
	return c
}

// Forget closes the client for addr, whose calls then fail with ErrUnavailable. Get makes a new one.
func (p *Pool) Forget(addr string) {
	p.mu.Lock()
	c := p.clients[addr]
	delete(p.clients, addr)
	p.mu.Unlock()
	if c != nil {
		_ = c.conn.Close()
	}
}

// Close closes every client, and those that Get returns later.
func (p *Pool) Close() {
	p.mu.Lock()
	clients := p.clients
	p.clients = nil
	p.mu.Unlock()
	for _, c := range clients {
		_ = c.conn.Close()
	}
}
