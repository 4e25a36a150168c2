"""A source of the numbers from 1 to `rows`, which can be read in ranges of `id`."""

import json
import math
from collections.abc import Iterator
from fractions import Fraction

import grpc
import pyarrow as pa
import pyarrow.compute as pc
from rivet.plugin.v1 import plugin_pb2, source_pb2, source_pb2_grpc
from serve import refuse, serve

SPEC = plugin_pb2.GetSpecResponse(
    name="numbers",
    version="0.1.0",
    settings=[plugin_pb2.Setting(name="rows", type=plugin_pb2.SETTING_TYPE_INT, doc="How many rows to make")],
    source=plugin_pb2.SourceSpec(seeks=True),
)
SCHEMA = pa.schema([pa.field("id", pa.int64(), nullable=False), ("even", pa.bool_()), ("label", pa.string())])
BATCH_ROWS = 20_000


def batch_of(ids: range) -> pa.RecordBatch:
    numbers = pa.arange(ids.start, ids.stop)
    even = pc.equal(pc.bit_wise_and(numbers, 1), 0)
    label = pc.binary_join_element_wise("number", numbers.cast(pa.string()), " ")
    return pa.record_batch([numbers, even, label], schema=SCHEMA)


class Numbers(source_pb2_grpc.SourceServiceServicer):  # type: ignore[misc]
    rows = 1000

    def ids(self, part: source_pb2.Slice, context: grpc.ServicerContext) -> range:
        """The ids that are in every range. The host computes bounds, so one may be a fraction."""
        first, last = 1, self.rows
        for keys in part.ranges:
            if keys.key.columns != ["id"]:
                refuse(context, f"this source cannot read ranges of {keys.key.columns}", "use the column id")
            if keys.nulls == source_pb2.NULLS_ONLY:
                return range(0)
            if keys.HasField("lower"):
                bound = Fraction(keys.lower.values[0])
                first = max(first, math.ceil(bound) if keys.lower.inclusive else math.floor(bound) + 1)
            if keys.HasField("upper"):
                bound = Fraction(keys.upper.values[0])
                last = min(last, math.floor(bound) if keys.upper.inclusive else math.ceil(bound) - 1)
        return range(first, last + 1)

    def Open(self, request: source_pb2.OpenRequest, context: grpc.ServicerContext) -> source_pb2.OpenResponse:
        rows = json.loads(request.settings_json or "{}").get("rows", Numbers.rows)
        if rows < 0:
            refuse(context, f"there cannot be {rows} rows", "set source.numbers.rows to 0 or more")
        self.rows = rows
        return source_pb2.OpenResponse()

    def Describe(
        self, request: source_pb2.DescribeRequest, context: grpc.ServicerContext
    ) -> source_pb2.DescribeResponse:
        if request.slice.relation.query:
            refuse(context, "this source has no query language", "use table")
        description = source_pb2.Description(
            arrow_schema=SCHEMA.serialize().to_pybytes(), unique_keys=[source_pb2.Columns(names=["id"])], rows=self.rows
        )
        return source_pb2.DescribeResponse(description=description)

    def Read(self, request: source_pb2.ReadRequest, context: grpc.ServicerContext) -> Iterator[source_pb2.ReadResponse]:
        """gRPC resumes this only while the host reads, and drops it when the call is cancelled."""
        wanted = pa.ipc.read_schema(pa.py_buffer(request.arrow_schema))
        ids = self.ids(request.slice, context)
        yield source_pb2.ReadResponse(arrow_ipc=request.arrow_schema)
        for start in range(0, len(ids), BATCH_ROWS):
            try:
                batch = batch_of(ids[start : start + BATCH_ROWS]).select(wanted.names).cast(wanted)
            except pa.ArrowException as error:
                remedy = "change that override under columns: this source neither nulls nor clamps a value"
                refuse(context, f"a value does not fit its column: {error}", remedy)
            yield source_pb2.ReadResponse(arrow_ipc=batch.serialize().to_pybytes())
        end = source_pb2.ReadEnd(rows=len(ids), source_rows=len(ids) if request.count else None)
        yield source_pb2.ReadResponse(end=end)

    def Count(self, request: source_pb2.CountRequest, context: grpc.ServicerContext) -> source_pb2.CountResponse:
        return source_pb2.CountResponse(rows=len(self.ids(request.slice, context)))

    def LimitFetch(
        self, request: source_pb2.LimitFetchRequest, context: grpc.ServicerContext
    ) -> source_pb2.LimitFetchResponse:
        """There is no database to spare."""
        return source_pb2.LimitFetchResponse()

    def Seek(self, request: source_pb2.SeekRequest, context: grpc.ServicerContext) -> source_pb2.SeekResponse:
        ids = self.ids(request.slice, context)[:: -1 if request.descending else 1]
        return source_pb2.SeekResponse(values=map(str, ids[request.offset : request.offset + 1]))


def main() -> None:
    serve(SPEC, lambda server: source_pb2_grpc.add_SourceServiceServicer_to_server(Numbers(), server))
