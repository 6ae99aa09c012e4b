CREATE TABLE accounts (customer text PRIMARY KEY, balance int NOT NULL DEFAULT 0);
CREATE TABLE payments (payment text NOT NULL, customer text NOT NULL REFERENCES accounts, amount int NOT NULL);

INSERT INTO accounts VALUES ('ann');
