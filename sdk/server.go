package sdk

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/rivet-export/rivet/sdk/internal/wire"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

// sourceServer serves a Source over gRPC.
type sourceServer struct {
	pluginv1.UnimplementedSourceServiceServer
	life       *lifetime
	source     Source
	fetchLimit atomic.Int64
}

func (s *sourceServer) onSlice(ctx context.Context, slice *pluginv1.Slice, work func(context.Context, Query) error) error {
	return s.life.call(ctx, func(ctx context.Context) error {
		q, err := wire.DecodeQuery(slice)
		if err != nil {
			return err
		}
		if _, seeks := s.source.(Seeker); !seeks && len(q.Ranges) > 0 {
			return fmt.Errorf("the %s source cannot read key ranges", s.life.spec.Name)
		}
		return work(ctx, q)
	})
}

func (s *sourceServer) Open(ctx context.Context, r *pluginv1.OpenRequest) (*pluginv1.OpenResponse, error) {
	var opened Opened
	err := s.life.call(ctx, func(ctx context.Context) error {
		err := fillSettings(s.source, r.GetSettingsJson())
		if opener, ok := s.source.(Opener); ok && err == nil {
			c := r.GetConnection()
			opened, err = opener.Open(ctx, Connection{
				URL: c.GetUrl(), Host: c.GetHost(), Port: int(c.GetPort()), User: c.GetUser(), Password: c.GetPassword(),
				Database: c.GetDatabase(), TLSMode: c.GetTlsMode(), CAFile: c.GetTlsCaFile(), Env: r.GetEnvironment(),
			})
		}
		return err
	})
	return &pluginv1.OpenResponse{Identity: opened.Identity, Warnings: opened.Warnings}, err
}

func (s *sourceServer) Describe(ctx context.Context, r *pluginv1.DescribeRequest) (*pluginv1.DescribeResponse, error) {
	response := &pluginv1.DescribeResponse{}
	return response, s.onSlice(ctx, r.GetSlice(), func(ctx context.Context, q Query) error {
		schema, err := s.source.Schema(ctx, q)
		if err != nil {
			return err
		}
		for _, c := range schema.Columns {
			if err := c.Type.Check(); err != nil {
				return fmt.Errorf("column %q: %w", c.Name, err)
			}
		}
		response.Description = wire.EncodeSchema(schema)
		return nil
	})
}

func (s *sourceServer) Read(r *pluginv1.ReadRequest, stream pluginv1.SourceService_ReadServer) error {
	return s.onSlice(stream.Context(), r.GetSlice(), func(ctx context.Context, q Query) error {
		fields, err := wire.DecodeFields(r.GetArrowSchema())
		if err != nil {
			return err
		}
		out, err := newWriter(ctx, q.Schema, fields, r, &s.fetchLimit, stream.SendMsg)
		if err != nil {
			return err
		}
		schema := &pluginv1.ReadResponse_ArrowIpc{ArrowIpc: r.GetArrowSchema()}
		if err := stream.Send(&pluginv1.ReadResponse{Message: schema}); err != nil {
			return err
		}
		if q.StatementTimeout > 0 {
			defer out.showProgress(q.StatementTimeout)()
		}
		if err := s.read(ctx, q, out); err != nil {
			return err
		}
		if r.GetCount() && out.end.SourceRows == nil {
			rows, err := s.count(ctx, q, out.EndRows)
			if err != nil {
				return err
			}
			out.SetCount(rows)
		}
		return stream.Send(&pluginv1.ReadResponse{Message: &pluginv1.ReadResponse_End{End: out.end}})
	})
}

// read fails even if the source dropped an error that its Writer returned.
func (s *sourceServer) read(ctx context.Context, q Query, out *Writer) error {
	if err := s.source.Read(ctx, q, out); err != nil {
		return err
	}
	return out.endRows(0)
}

// count calls progress now and then, if it has to read the rows.
func (s *sourceServer) count(ctx context.Context, q Query, progress func() error) (int64, error) {
	if counter, ok := s.source.(Counter); ok {
		return counter.Count(ctx, q)
	}
	request := &pluginv1.ReadRequest{OnUnfit: pluginv1.Unfit_UNFIT_NULL}
	out, err := newWriter(ctx, q.Schema, q.Schema.Columns[:1], request, &s.fetchLimit, func(any) error { return progress() })
	if err != nil {
		return 0, err
	}
	err = s.read(ctx, q, out)
	return out.end.Rows, err
}

func (s *sourceServer) Count(ctx context.Context, r *pluginv1.CountRequest) (*pluginv1.CountResponse, error) {
	response := &pluginv1.CountResponse{}
	return response, s.onSlice(ctx, r.GetSlice(), func(ctx context.Context, q Query) (err error) {
		response.Rows, err = s.count(ctx, q, ctx.Err)
		return err
	})
}

func (s *sourceServer) LimitFetch(_ context.Context, r *pluginv1.LimitFetchRequest) (*pluginv1.LimitFetchResponse, error) {
	s.fetchLimit.Store(r.GetMaxRows())
	return &pluginv1.LimitFetchResponse{}, nil
}

func (s *sourceServer) Seek(ctx context.Context, r *pluginv1.SeekRequest) (*pluginv1.SeekResponse, error) {
	seeker, ok := s.source.(Seeker)
	if !ok {
		return s.UnimplementedSourceServiceServer.Seek(ctx, r)
	}
	response := &pluginv1.SeekResponse{}
	return response, s.onSlice(ctx, r.GetSlice(), func(ctx context.Context, q Query) (err error) {
		response.Values, err = seeker.Seek(ctx, q, r.GetOffset(), r.GetDescending())
		return err
	})
}

func (s *sourceServer) Snapshot(r *pluginv1.SnapshotRequest, stream pluginv1.SourceService_SnapshotServer) error {
	snapshotter, ok := s.source.(Snapshotter)
	if !ok {
		return s.UnimplementedSourceServiceServer.Snapshot(r, stream)
	}
	return s.onSlice(stream.Context(), r.GetSlice(), func(ctx context.Context, q Query) error {
		return snapshotter.Snapshot(ctx, q, int(r.GetShares()), func(shares Shares) error {
			if err := stream.Send(&pluginv1.SnapshotResponse{Shares: shares.Shares, Reason: shares.Reason}); err != nil {
				return err
			}
			<-ctx.Done()
			return nil
		})
	})
}

func (s *sourceServer) Probe(ctx context.Context, r *pluginv1.ProbeRequest) (*pluginv1.ProbeResponse, error) {
	prober, ok := s.source.(Prober)
	if !ok {
		return s.UnimplementedSourceServiceServer.Probe(ctx, r)
	}
	var probe Probe
	err := s.life.call(ctx, func(ctx context.Context) (err error) {
		probe, err = prober.Probe(ctx)
		return err
	})
	return wire.EncodeProbe(probe), err
}
