// All that the page asks of the lab goes through here.

// An exported file has recorded.js in the place of this file, and there this is set.
export const recording = null;

const silence = "The lab does not answer. Is it still running in your terminal?";

export async function ask(path, body, seconds = 12) {
  let response, answer;
  try {
    const post = body && { method: "POST", body: JSON.stringify(body) };
    response = await fetch(path, { ...post, signal: AbortSignal.timeout(seconds * 1000) });
    answer = await response.json();
  } catch (cause) {
    throw new Error(silence, { cause });
  }
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
