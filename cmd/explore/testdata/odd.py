"""Webhooks that each do one odd thing, which the first argument names."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psycopg

ODDITY: str = sys.argv[1]
CREDIT: str = "INSERT INTO payments SELECT %s, 'ann', 50 WHERE NOT EXISTS (SELECT FROM payments WHERE payment = %s)"

seen: set[str] = set()
only_connection = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)


def credit(key: str) -> None:
    with psycopg.connect(os.environ["DATABASE_URL"]) as db:
        db.execute("LOCK payments")
        db.execute(CREDIT, (key, key))


def handle(event_id: str) -> None:
    if ODDITY == "trusts-the-id":
        credit(event_id)
    elif ODDITY == "answers-first":
        threading.Timer(0.3, credit, ["pay_1"]).start()
    elif ODDITY == "remembers" and event_id not in seen:
        credit(os.urandom(8).hex())
        seen.add(event_id)
    elif ODDITY == "breaks-halfway":
        with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as db:
            if db.execute(CREDIT, ("pay_1", "pay_1")).rowcount:
                db.execute("UPDATE acounts SET balance = 50")
    elif ODDITY == "swallows-errors":
        try:
            with psycopg.connect(os.environ["DATABASE_URL"]) as db:
                db.execute(f"SAVEPOINT s{os.getpid()}")
                db.execute(CREDIT, ("pay_1", "pay_1"))
        except psycopg.errors.QueryCanceled:
            pass
    elif ODDITY == "never-reconnects":
        with only_connection.transaction():
            only_connection.execute("LOCK payments")
            only_connection.execute(CREDIT, ("pay_1", "pay_1"), prepare=True)


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != "/hook" or self.headers["X-Secret"] != "a, b":
            self.send_error(404)
            return
        try:
            handle(str(json.loads(body)["id"]))
        except psycopg.Error:
            self.send_error(500)
            return
        self.send_response(200)
        self.end_headers()


with open(os.environ["PIDS"], "a", encoding="utf-8") as pids:
    print(os.getpid(), file=pids)
HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Webhook).serve_forever()
