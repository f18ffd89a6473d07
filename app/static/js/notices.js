// The notice that says what became of the last action. It is shown for as long as it is true.

import { announce } from "./focus.js";
import { call, runPath, stepPath } from "./server.js";

const pathOf = ({ run, step }) => (step ? stepPath(run, step) : runPath(run));

/** Returns the operation as it is now, or null if it cannot be read. */
async function reread({ id }) {
  const { status, json } = await call("GET", `/operations/${id}`);
  return status === 200 ? json : null;
}

/** `lead` says how the page learned of the operation. It stays true when the message does not. */
function noticeOf(operation, { lead = "", isWarning = false }) {
  const { completion, message, outdated, linked } = operation;
  const text = `${lead} ${outdated ? "" : message}`.trim();
  const isGood = !isWarning && ["pending", "completed"].includes(completion);
  return text ? { text, isGood, linked, operation, lead, isWarning, path: pathOf(operation) } : null;
}

export const notices = () => ({
  notice: null,

  /** Shows a sentence. With a `path`, it goes when that step or run changes. */
  showNotice(text, { isGood = false, path } = {}) {
    this.notice = { text, isGood, path, revision: path && this.revisionOf(path) };
    this.announceNotice();
  },

  async showOperation(operation, how) {
    // A worker is often quicker than the page.
    const latest = operation.completion === "pending" && (await reread(operation));
    this.notice = noticeOf(latest || operation, how);
    this.announceNotice();
  },

  announceNotice() {
    // A conflict's sentence already says what changed.
    if (this.notice) announce(this.notice.text, { alone: !this.notice.isGood });
  },

  /** Runs after each poll. Asks again about an operation that is pending, or whose step changed. */
  async updateNotice() {
    const notice = this.notice;
    if (!notice?.path) return;
    const revision = this.revisionOf(notice.path) ?? null;
    const wasPending = notice.operation?.completion === "pending";
    if (!wasPending && revision === notice.revision) return;
    const operation = notice.operation && (await reread(notice.operation));
    if (this.notice !== notice || operation === null) return;
    const updated = operation && noticeOf(operation, notice);
    this.notice = updated ? Object.assign(notice, updated, { revision }) : null;
    if (wasPending && operation.completion !== "pending") this.announceNotice();
  },
});
