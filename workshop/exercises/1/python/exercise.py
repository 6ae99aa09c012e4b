"""Exercise 1 in Python. The README in the folder above has the task."""

from server import Event, Transaction, serve


def handle(tx: Transaction, event: Event) -> None:
    """Run once for each delivery, in a transaction. Today it grants every time.

    Make it grant once for each user, and just return for a repeat.
    You have a table: users_who_received_bonus (user_id uuid PRIMARY KEY).
    This runs SQL, and says whether a row was inserted:

        inserted = tx.execute("… %s …", [user]).rowcount == 1
    """
    user = event["data"]["user_id"]
    tx.execute("SELECT add_grant(%s, 50)", [user])


serve(handle)
