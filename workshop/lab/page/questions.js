// The questions of docs/teaching.md, each with three choices. right is the letter of the right one.
export const questions = [{
  title: "Why not ack first, and commit afterwards?",
  choices: ["A crash between the two then grants twice.", "A crash between the two then loses the grant.", "It is safe, only slower."],
  right: "B",
  answer: "A crash between the two then loses the grant. One can choose between losing and repeating, and only a repeat can be made harmless.",
}, {
  title: "Why not publish first, and save the user afterwards?",
  choices: ["It is safe, if the receiver has a guard.", "A crash between the two then leaves a user with no bonus.", "A crash between the two then pays a user who does not exist."],
  right: "C",
  answer: "A crash between the two then pays a user who does not exist.",
}, {
  title: "Does an outbox send each message once?",
  choices: ["No, at least once.", "No, at most once.", "Yes, exactly once."],
  right: "A",
  answer: "No, at least once. The forwarder can die after it has published.",
}, {
  title: "Why does event-naive fail?",
  choices: ["Its events arrive out of order.", "It acks too late.", "Nothing checks whether the user has been paid."],
  right: "C",
  answer: "Nothing checks. An event makes a check possible; it does not make one.",
}, {
  title: "Why does command-dedup fail under a new id?",
  choices: ["It remembers message ids, and not facts.", "It forgets the ids when it restarts.", "It stores the id after its commit."],
  right: "A",
  answer: "It remembers message ids, and the same fact can travel under two.",
}, {
  title: "Why not look in the table, and then insert?",
  choices: ["Two statements are too slow.", "Two consumers can both look before either commits.", "It is safe, if both are in one transaction."],
  right: "B",
  answer: "Two consumers can both look before either commits. The insert waits for the other transaction; the look does not.",
}, {
  title: "Can the command be saved?",
  choices: ["No, only an event can be made safe.", "Yes, if the receiver drops any second grant of the same amount.", "Yes, if it says why the user gets the grant."],
  right: "C",
  answer: "Yes, if it says why, such as \"welcome\" or \"ticket 17\". With the user, that is a business key: it names the grant, and not the message.",
}, {
  title: "Why do receipts not protect the old users in exercise 5?",
  choices: ["A new contract starts with no receipts.", "Old receipts expire.", "A replay gives each message a new id."],
  right: "A",
  answer: "A receipt says that one contract has handled one message. A new contract starts with none.",
}, {
  title: "We send commands today. Can we just switch to events?",
  choices: ["Yes, once the last command has been handled.", "No: the event's guard knows nobody whom a command has paid.", "No: one bus cannot carry both."],
  right: "B",
  answer: "No: the event's guard knows nobody whom a command has paid. Fill it first, as cutover shows.",
}];
