"""An answer to exercise 1 that passes."""

from server import Event, Transaction, serve


def handle(tx: Transaction, event: Event) -> None:
    """Mark the user and grant in one transaction: both happen, or neither."""
    user = event["data"]["user_id"]
    marked = tx.execute("INSERT INTO users_who_received_bonus VALUES (%s) ON CONFLICT DO NOTHING", [user])
    if marked.rowcount == 1:
        tx.execute("SELECT add_grant(%s, 50)", [user])


serve(handle)
