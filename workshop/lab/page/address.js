// The page's address says what it shows, as in #question=4&answer, so a reload shows the same.
// An address never starts or kills anything, because any site can link to one.

export const address = () => new URLSearchParams(location.hash.slice(1));

// Each view is the <main> of that id. Without one, the address shows the lanes. "room" lies over any other.
const views = ["room", "game", "explore", "question", "slide", "progress", "handout", "notes"];

export const view = () => views.find((name) => address().has(name)) ?? "lab";

// link is this address with some changes. null takes a parameter out.
export function link(changes) {
  const changed = address();
  for (const [name, value] of Object.entries(changes)) value === null ? changed.delete(name) : changed.set(name, value);
  return `#${String(changed).replace(/=(&|$)/g, "$1")}`;
}

export const go = (changes) => (location.hash = link(changes));

// toView is the change that leads to a view.
export function toView(name, value = "") {
  const others = [...views, "moves", "row", "answer"].map((other) => [other, null]);
  return { ...Object.fromEntries(others), ...(name !== "lab" && { [name]: value }) };
}

export const allLanes = () => address().get("lanes") === "all";
