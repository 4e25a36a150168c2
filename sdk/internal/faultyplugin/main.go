//go:build unix

// Command faultyplugin breaks the protocol in ways that the SDK would not let it, for the
// host's tests. A table's name picks the fault. After one, the process is of no more use.
package main

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/rivet-export/rivet/sdk/internal/wire"
	"github.com/rivet-export/rivet/sdk/model"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

func main() {
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: wire.Handshake,
		GRPCServer:      plugin.DefaultGRPCServer,
		Plugins: wire.Plugins(func(server *grpc.Server) {
			pluginv1.RegisterPluginServiceServer(server, lifetime{})
			pluginv1.RegisterSourceServiceServer(server, &source{})
		}),
	})
}

type lifetime struct {
	pluginv1.UnimplementedPluginServiceServer
}

func (lifetime) GetSpec(context.Context, *pluginv1.GetSpecRequest) (*pluginv1.GetSpecResponse, error) {
	return &pluginv1.GetSpecResponse{Name: "faulty", Source: &pluginv1.SourceSpec{}}, nil
}

func (lifetime) Attach(_ *pluginv1.AttachRequest, stream pluginv1.PluginService_AttachServer) error {
	context.AfterFunc(stream.Context(), func() { os.Exit(0) })
	for stream.Send(&pluginv1.AttachResponse{}) == nil {
		time.Sleep(wire.Heartbeat)
	}
	return nil
}

type source struct {
	pluginv1.UnimplementedSourceServiceServer
	spoiled atomic.Bool
}

func (s *source) hang() {
	s.spoiled.Store(true)
	time.Sleep(time.Hour)
}

// Open hangs once if it finds a file that says so.
func (s *source) Open(context.Context, *pluginv1.OpenRequest) (*pluginv1.OpenResponse, error) {
	if os.Remove("open hangs") == nil {
		s.hang()
	}
	return &pluginv1.OpenResponse{}, nil
}

func (s *source) Describe(_ context.Context, r *pluginv1.DescribeRequest) (*pluginv1.DescribeResponse, error) {
	if s.spoiled.Load() {
		return nil, errors.New("the host kept a process that had failed")
	}
	description := wire.EncodeSchema(model.Schema{Columns: fields})
	switch r.GetSlice().GetRelation().GetTable() {
	case "describe_hangs":
		s.hang()
	case "oversized_description":
		s.spoiled.Store(true)
		description.ArrowSchema = make([]byte, flood)
	}
	return &pluginv1.DescribeResponse{Description: description}, nil
}
