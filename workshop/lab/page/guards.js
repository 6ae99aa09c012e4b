// What guards each lane of a scenario. A story's lanes say it in their names.
export const guards = {
  command: "no guard", "command-dedup": "guard: message id", "event-naive": "no guard", event: "guard: user id", yours: "guard: up to you",
};
