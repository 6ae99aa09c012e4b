// The 20-minute talk, stop by stop. A stop shows a slide, some clicks of free play, a scenario or a question.
// The room sees its title. Only the presenter sees its notes.

export const rules = [
  ["Commit, then ack.", "An ack tells the bus that a message is done. Sent last, a crash can repeat the message but never lose it."],
  ["Save the message with the data.", "The sender writes it to an outbox, a table in its own database, and publishes it from there. That too can repeat, and cannot lose."],
  ["Make the repeat harmless.", "The receiver records what the message is about, in the transaction that acts on it."],
];

export const stops = [{
  minute: 0, slide: "opening", title: "A new user must get 50, once",
  notes: "Two services, each with its own database, and a bus between them. Registration saves a user; bonus pays 50. If the room is joining, give it half a minute. Ask for hands: who has had a customer charged or paid twice?",
}, {
  minute: 1, clicks: ["register"], title: "Both lanes work. What if the message comes twice?",
  notes: "Each column is a lane: real processes and real databases. The left one sends a command, “give this user 50”. The right one sends an event, “this user registered”. Both end with 50, and both would pass their tests. Take guesses before you go on.",
}, {
  minute: 1, clicks: ["register", "redeliver"], title: "The bus delivers the message again",
  notes: "An ack tells the bus that a message is done. This one got lost, so the bus sent the message again. Point at the two ids: it is the same message. The left lane paid again; the right one looked up the user, and did nothing.",
}, {
  minute: 2, scenario: "crash-before-ack", title: "Why does the bus repeat itself?",
  notes: "Let the room predict. After the first step, stop: the grant is committed, and the bus knows nothing of it. The bus cannot tell this from a consumer that died before doing anything, so it must deliver again. No broker setting changes that.",
}, {
  minute: 5, question: 1, title: "Then ack first?",
  notes: "Somebody will have suggested it by now. Let neighbours argue for half a minute. The next stop runs it for real.",
}, {
  minute: 6, scenario: "ack-first", title: "Ack first, and crash",
  notes: "Both lanes have the same guard; only the order differs. On the left the bus has its ack, so nothing comes again, and the user never gets the bonus. Nobody sees an error. Rule 1: commit, then ack.",
}, {
  minute: 8, scenario: "save-then-publish", title: "The sender can crash too",
  notes: "Now the other end. Registration must write to two systems, its database and the bus. On the left the user exists and no message does; no guard in the receiver can help. On the right the message was saved with the user, in a table called the outbox. Rule 2.",
}, {
  minute: 9, question: 2, title: "Then publish first?",
  notes: "Swapping the two only swaps the damage. Either order has a gap in which the process can die.",
}, {
  minute: 10, question: 3, title: "Is the outbox enough?",
  notes: "A forwarder publishes each message in the outbox, and then marks it sent. Ask where the gap has gone.",
}, {
  minute: 11, scenario: "forwarder-crash", title: "The gap has moved",
  notes: "The gap now lies between publishing and marking. A crash there repeats the message, and a repeat is the one failure that a receiver can make harmless.",
}, {
  minute: 12, scenario: "resent-with-new-id", allLanes: true, title: "Four designs, and one fact under two ids",
  notes: "Two more lanes. command-dedup remembers message ids, which is what most teams build, and it survives every repeat so far. event-naive sends the event, and checks nothing. Expect the room to split on both.",
}, {
  minute: 13, question: 4, title: "So events are safe?",
  notes: "This is the misconception to leave behind: handlers are idempotent, or not. Messages are neither.",
}, {
  minute: 14, question: 5, title: "So message ids are enough?",
  notes: "Scripts, migrations and support tools all resend under new ids. The id names the envelope; the user names the fact.",
}, {
  minute: 15, slide: "handlers", title: "The whole difference",
  notes: "These are the two functions that the lanes have been running. The command handler has nothing to check, because two equal commands may both be meant. The event handler has one INSERT, in the same transaction as the grant. Rule 3. This slide gives exercise 1 away.",
}, {
  minute: 16, question: 6, title: "Why an INSERT?",
  notes: "Choice C is the tempting one: at PostgreSQL's default isolation, a transaction does not hide the race. Whoever doubts it can play the level “Look, then insert” afterwards.",
}, {
  minute: 18, scenario: "lost-and-resent", title: "What does a safe receiver do for whoever is on call?",
  notes: "It is night, some messages are gone, and nobody knows which. With a safe receiver, the cure is to send everything again, and go back to bed. Compare the totals: 500 is right.",
}, {
  minute: 19, slide: "rules", title: "Three rules",
  notes: "Rules 1 and 2 turn every loss into a repeat. Rule 3 makes the repeat harmless. The handout has all three, and the handlers.",
}];
