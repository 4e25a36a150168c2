"""What any plugin in Python needs: the handshake, the lifetime stream and errors with a class."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

import grpc
import rpc_status_pb2
from google.protobuf import json_format
from rivet.plugin.v1 import plugin_pb2, plugin_pb2_grpc

PROTOCOL_VERSION = 1
HEARTBEAT_S = 1
ATTACH_WAIT_S = 10
# Every open call takes a thread, and the heartbeat must never wait for one.
MOST_CALLS = 1024


def refuse(context: grpc.ServicerContext, message: str, remedy: str) -> NoReturn:
    """Fails the call for good. FAILURE_CLASS_TRANSIENT would have the host try again."""
    failure = plugin_pb2.Failure(message=message, remedy=remedy, **{"class": plugin_pb2.FAILURE_CLASS_PERMANENT})
    status = rpc_status_pb2.Status(code=grpc.StatusCode.UNKNOWN.value[0], message=message)
    status.details.add().Pack(failure)
    context.set_trailing_metadata((("grpc-status-details-bin", status.SerializeToString()),))
    context.abort(grpc.StatusCode.UNKNOWN, message)


class Lifetime:
    def __init__(self, spec: plugin_pb2.GetSpecResponse):
        self.spec = spec
        self.attached = threading.Event()
        self.detached = threading.Event()

    def GetSpec(self, request: plugin_pb2.GetSpecRequest, context: grpc.ServicerContext) -> plugin_pb2.GetSpecResponse:
        return self.spec

    def Attach(
        self, request: plugin_pb2.AttachRequest, context: grpc.ServicerContext
    ) -> Iterator[plugin_pb2.AttachResponse]:
        if not context.add_callback(self.detached.set):
            return
        self.attached.set()
        while not self.detached.is_set():
            yield plugin_pb2.AttachResponse()
            self.detached.wait(HEARTBEAT_S)


def serve(spec: plugin_pb2.GetSpecResponse, register: Callable[[grpc.Server], None]) -> None:
    """Serves until the host goes away. Run by hand, it prints the specification."""
    if os.environ.get("RIVET_PLUGIN") != "rivet.plugin":
        print(json_format.MessageToJson(spec))
        return
    lifetime = Lifetime(spec)
    server = grpc.server(ThreadPoolExecutor(MOST_CALLS))
    plugin_pb2_grpc.add_PluginServiceServicer_to_server(lifetime, server)
    register(server)
    socket = os.path.join(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "plugin")
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    print(f"1|{PROTOCOL_VERSION}|unix|{socket}|grpc", flush=True)
    if lifetime.attached.wait(ATTACH_WAIT_S):
        lifetime.detached.wait()
    server.stop(grace=None).wait()
