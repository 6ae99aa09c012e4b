"""The web server of both handlers. It knows nothing of the explorer."""

import json
import os
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import TypedDict

import psycopg
from psycopg.rows import TupleRow

Connection = psycopg.Connection[TupleRow]


class Paid(TypedDict):
    id: str  # of this notification
    payment: str
    customer: str
    amount: int


def serve(handle: Callable[[Connection, Paid], None]) -> None:
    """Call handle for each POST, in a transaction. The sender repeats a request until it gets a 2xx."""

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            paid = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            try:
                with psycopg.connect(os.environ["DATABASE_URL"]) as db:  # commits at its end
                    handle(db, paid)
            except psycopg.Error as error:
                self.send_error(500, explain=str(error))
                return
            self.send_response(204)
            self.end_headers()

    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Webhook).serve_forever()
