"""watchers.py ADDRESS COUNT: that many watchers with a period of an hour; prints how each ends."""

import queue
import sys

import grpc
from iolens.v1 import service_pb2 as api
from iolens.v1 import service_pb2_grpc

daemon = service_pb2_grpc.ProfilerStub(grpc.insecure_channel(sys.argv[1]))
calls = [daemon.Watch(api.WatchRequest(period_ns=3600 * 10**9)) for _ in range(int(sys.argv[2]))]
ended: "queue.Queue[grpc.Call]" = queue.Queue()
for call in calls:
    call.initial_metadata()
    call.add_done_callback(ended.put)
print("watching", flush=True)
for _ in calls:
    call = ended.get()
    print(call.code().name, call.details(), flush=True)
