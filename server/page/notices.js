// Says when the server is silent, and when recording has stopped.
/* global ui, say, SECOND, formatTime, NO_ANSWER */
/* exported hasStopped, showRecording, watchAnswer, showFailure */

const PATIENCE = 5 * SECOND;

// A window is saved when it closes, so the last one may be a window's length old.
const hasStopped = ({ last, window: length }, now) => last !== null && now - last > 2 * length + 15 * SECOND;

function showRecording({ now, last, targets }) {
  const recorded = targets.filter((target) => target.last !== null);
  const isOver = recorded.length > 0 && recorded.every((target) => hasStopped(target, now));
  say(ui.stopped, isOver ? `Nothing has been recorded since ${formatTime(last)}. The daemon has stopped or cannot write, or none of its targets is running.` : "");
}

// Gives the answer, or the error. A server that hangs gives neither, so that is said meanwhile.
async function watchAnswer(request) {
  const warn = () => say(ui.failure, `The server has not answered for ${PATIENCE / SECOND} s, so this page may be out of date. Still waiting…`);
  const timer = setTimeout(warn, PATIENCE);
  const answer = await request.catch((error) => error);
  clearTimeout(timer);
  return answer;
}

function showFailure(error) {
  say(ui.failure, error ? `${error.message}${error.message === NO_ANSWER ? " Is stacktap serve still running?" : ""} Trying again…` : "");
}
