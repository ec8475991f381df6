"""A current ClickHouse engine, which comes as a library, behind as much of its HTTP interface as iolens uses.

    server.py LIBRARY DIRECTORY HTTP_PORT HTTPS_PORT CERTIFICATE KEY
"""

import base64
import ctypes
import gzip
import http.server
import ssl
import sys
import threading
import urllib.parse
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_void_p

library, directory, http_port, https_port, certificate, key = sys.argv[1:]
chdb = ctypes.CDLL(library)
for name, result, arguments in [
    ("connect", POINTER(c_void_p), [c_int, POINTER(c_char_p)]),
    ("query_n", c_void_p, [c_void_p, c_char_p, c_size_t, c_char_p, c_size_t]),
    ("result_error", c_char_p, [c_void_p]),
    ("result_buffer", c_void_p, [c_void_p]),
    ("result_length", c_size_t, [c_void_p]),
    ("destroy_query_result", None, [c_void_p]),
]:
    function = getattr(chdb, "chdb_" + name)
    function.restype, function.argtypes = result, arguments

connection = chdb.chdb_connect(2, (c_char_p * 2)(b"clickhouse", f"--path={directory}".encode()))[0]
one_at_a_time = threading.Lock()


def run(sql):
    result = chdb.chdb_query_n(connection, sql, len(sql), b"TSV", 3)
    error = chdb.chdb_result_error(result)
    rows = ctypes.string_at(chdb.chdb_result_buffer(result), chdb.chdb_result_length(result))
    chdb.chdb_destroy_query_result(result)
    return (500, error) if error else (200, rows)


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        if self.headers["Authorization"] not in (None, "Basic " + base64.b64encode(b"iolens:s3:cret").decode()):
            return 403, b"Code: 516. DB::Exception: Authentication failed"
        parameters = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        with one_at_a_time:
            run(b"USE " + parameters.get("database", "default").encode())
            if "query" not in parameters:
                return run(body)
            with open(directory + ".rows", "wb") as rows:
                rows.write(body)
            return run(parameters["query"].replace(" FORMAT ", f" FROM INFILE '{rows.name}' FORMAT ").encode())

    def do_POST(self):
        status, body = self.answer()
        self.send_response(status)
        self.send_header("X-ClickHouse-Server-Display-Name", "chdb")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(certificate, key)
secure = http.server.ThreadingHTTPServer(("127.0.0.1", int(https_port)), Handler)
secure.socket = context.wrap_socket(secure.socket, server_side=True)
threading.Thread(target=secure.serve_forever, daemon=True).start()
http.server.ThreadingHTTPServer(("127.0.0.1", int(http_port)), Handler).serve_forever()
