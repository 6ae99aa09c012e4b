"""Locks the account before it looks, so a second delivery waits, and then finds the payment."""

from server import Connection, Paid, serve


def credit(db: Connection, paid: Paid) -> None:
    db.execute("SELECT 1 FROM accounts WHERE customer = %(customer)s FOR UPDATE", paid)
    if db.execute("SELECT 1 FROM payments WHERE payment = %(payment)s", paid).fetchone():
        return
    db.execute("INSERT INTO payments VALUES (%(payment)s, %(customer)s, %(amount)s)", paid)
    db.execute("UPDATE accounts SET balance = balance + %(amount)s WHERE customer = %(customer)s", paid)


serve(credit)
