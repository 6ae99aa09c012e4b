// @ts-check
// A payment webhook on Node's pg, with a pool. Given "right", it locks the account before it looks.
const http = require("node:http");
const { json } = require("node:stream/consumers");
const { Pool } = require("pg");

/** @typedef {{payment: string, customer: string, amount: number}} Paid */

const pool = new Pool({ connectionString: process.env.DATABASE_URL });
pool.on("error", console.error);
pool.on("connect", (/** @type {import("pg").PoolClient} */ client) => client.on("error", console.error));

/**
 * @param {import("pg").PoolClient} db
 * @param {Paid} paid
 * @returns {Promise<void>}
 */
async function credit(db, { payment, customer, amount }) {
  if (process.argv[2] === "right") {
    await db.query("SELECT FROM accounts WHERE customer = $1 FOR UPDATE", [customer]);
  }
  const known = await db.query("SELECT FROM payments WHERE payment = $1", [payment]);
  if (known.rowCount === 0) {
    await db.query("INSERT INTO payments VALUES ($1, $2, $3)", [payment, customer, amount]);
    await db.query("UPDATE accounts SET balance = balance + $1 WHERE customer = $2", [amount, customer]);
  }
}

http.createServer(async (request, response) => {
  const paid = /** @type {Paid} */ (await json(request));
  const db = await pool.connect();
  try {
    await db.query("BEGIN");
    await credit(db, paid);
    await db.query("COMMIT");
    db.release();
    response.writeHead(204).end();
  } catch (error) {
    db.release(true);
    response.writeHead(500).end(String(error));
  }
}).listen(Number(process.env.PORT), "127.0.0.1");
