// Package wire is the part of the plugin protocol that both sides share.
package wire

import (
	"context"
	"time"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

// Handshake tells a Rivet plugin from any other program.
var Handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "RIVET_PLUGIN", MagicCookieValue: "rivet.plugin"}

// Heartbeat is how often a plugin shows that it is alive.
const Heartbeat = time.Second

// Plugins is go-plugin's view of our services. The host passes a nil register.
func Plugins(register func(*grpc.Server)) plugin.PluginSet {
	return plugin.PluginSet{"rivet": &services{register: register}}
}

type services struct {
	plugin.NetRPCUnsupportedPlugin
	register func(*grpc.Server)
}

func (s *services) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	s.register(server)
	return nil
}

func (*services) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}
