"""api_client.py ADDRESS DEVICE: uses the daemon through generated stubs, and prints what it saw."""

import json
import os
import sys
from collections.abc import Callable

import grpc
from iolens.v1 import service_pb2 as api
from iolens.v1 import service_pb2_grpc


def refusal(call: Callable[[], object]) -> str:
    try:
        call()
    except grpc.RpcError as error:
        return error.details()
    return "accepted"


def on_device(name: bytes) -> api.Selection:
    return api.Selection(events=["block"], where=[api.Condition(label="device", value=name)])


channel = grpc.insecure_channel(sys.argv[1])
daemon = service_pb2_grpc.ProfilerStub(channel)
selection = on_device(sys.argv[2].encode())
seen: dict[str, object] = {}

parts = daemon.Query(api.QueryRequest(selection=selection))
tables = [table for part in parts for table in part.profile.tables if table.name == "block"]
seen["reads"] = sum(row.count for table in tables for row in table.totals)
seen["long_value"] = refusal(lambda: list(daemon.Query(api.QueryRequest(selection=on_device(b"x" * 5000)))))

# These two services' messages are a field each, so they are written out as bytes.
seen["healthy"] = channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"
reflect = channel.stream_stream("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")
seen["reflected"] = b"iolens.v1.Profiler" in next(reflect(iter([b"\x3a\x00"])))

first = daemon.Watch(api.WatchRequest(selection=selection))
before = next(first)
second = daemon.Watch(api.WatchRequest(selection=selection, resume_after=before.cursor))
seen["watched_without_gap"] = next(second).profile.spans[0].start_ns == before.profile.spans[0].end_ns

watchers = [first, second]
while len(watchers) < 1000:
    watcher = daemon.Watch(api.WatchRequest(selection=selection))
    if not watcher.initial_metadata() or "iolens-cursor" not in dict(watcher.initial_metadata()):
        seen["one_too_many"] = refusal(lambda: next(watcher))
        break
    watchers.append(watcher)
seen["watchers_admitted"] = len(watchers)

print(json.dumps(seen), flush=True)
# Python's own exit can stop gRPC's thread while it holds a call's lock, and then waits for that lock.
os._exit(0)
