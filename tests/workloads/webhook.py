"""A webhook on loopback that hangs on its first request, fails its second, and prints the rest."""

import itertools
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

requests = itertools.count()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        number = next(requests)
        if number == 0:
            print("hanging", file=sys.stderr, flush=True)
            self.rfile.read()
            print("given up", file=sys.stderr, flush=True)
            return
        if number > 1:
            for alert in body["alerts"]:
                print(self.path, alert["rule"], alert["state"], flush=True)
        self.send_response(204 if number > 1 else 503)
        self.end_headers()


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print("listening", file=sys.stderr, flush=True)
server.serve_forever()
