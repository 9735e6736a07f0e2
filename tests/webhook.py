"""A real HTTP server on loopback that records what it is sent."""

import json
import socket
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

HANG = "hang"
_ACCEPTED = b'{"requestId": "7"}'  # Opsgenie answers so, and the others do not mind


@contextmanager
def webhook(*answers):
    """Gives these statuses in turn, and then 200."""
    script, closing = list(answers), Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = script.pop(0) if script else 200
            server.attempts.append(message)
            server.paths.append(self.path)
            if answer == HANG:
                closing.wait(60)
                return
            if answer == 200:
                server.delivered.append(message)
            self.send_response(answer)
            self.send_header("Content-Length", str(len(_ACCEPTED)))
            self.end_headers()
            self.wfile.write(_ACCEPTED)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.attempts, server.delivered, server.paths = [], [], []
        server.url = f"json://operator:hunter2@127.0.0.1:{server.server_port}/secret-token"
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            closing.set()
            server.shutdown()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
