"""Credits a payment unless it is known. Two deliveries at once both find it unknown."""

from server import Connection, Paid, serve


def credit(db: Connection, paid: Paid) -> None:
    if db.execute("SELECT 1 FROM payments WHERE payment = %(payment)s", paid).fetchone():
        return
    db.execute("INSERT INTO payments VALUES (%(payment)s, %(customer)s, %(amount)s)", paid)
    db.execute("UPDATE accounts SET balance = balance + %(amount)s WHERE customer = %(customer)s", paid)


serve(credit)
