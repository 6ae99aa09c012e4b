"""Turns a handler into a webhook. You need not change this file."""

import json
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import TypedDict

try:
    import psycopg
    from psycopg.rows import TupleRow
except ImportError:
    sys.exit(f'The exercise needs psycopg 3: {sys.executable} -m pip install "psycopg[binary]"')


class User(TypedDict):
    user_id: str


class Event(TypedDict):
    id: str  # of the message
    time: str
    data: User


class Transaction:
    """Is committed when the handler returns, and rolled back if it raises."""

    def __init__(self, connection: psycopg.Connection[TupleRow]) -> None:
        self._connection = connection

    def execute(self, sql: str, values: Sequence[str | int] | None = None) -> psycopg.Cursor[TupleRow]:
        """Run SQL as psycopg does, with a value for each %s. The result has rowcount and fetchone()."""
        caller = traceback.extract_stack(limit=2)[0]
        return self._connection.execute(f"/* at {place(caller)} */ {sql}", values)


def place(frame: traceback.FrameSummary) -> str:
    """Name a line, so that a story can."""
    return f"{Path(frame.filename).name.replace(' ', '_')}:{frame.lineno}"


def serve(handle: Callable[[Transaction, Event], None]) -> None:
    """Call handle for each POST. A 2xx is the ack; after anything else the event comes again."""

    class Delivery(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            event: Event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            try:
                with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
                    handle(Transaction(connection), event)
            except Exception as error:
                frames = traceback.extract_tb(error.__traceback__)
                own = [frame for frame in frames if frame.filename == handle.__code__.co_filename] or frames
                self.answer(HTTPStatus.INTERNAL_SERVER_ERROR, f"{error!r} at {place(own[-1])}")
            else:
                self.answer(HTTPStatus.OK, "")

        def answer(self, status: HTTPStatus, body: str) -> None:
            try:
                self.send_response_only(status)  # which logs nothing
                self.end_headers()
                self.wfile.write(body.encode())
            except ConnectionError:
                pass  # the sender has stopped listening, and will deliver again

    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Delivery).serve_forever()
