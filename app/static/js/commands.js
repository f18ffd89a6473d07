// Submits an action at most once, and finds out what became of it. A page supplies
// `revisionOf(path)`, and may override `conclude`.

import { fieldsFor } from "./action_fields.js";
import { announce, focus } from "./focus.js";
import { isTyped, refill } from "./fields.js";
import { call, here, isLost, newId, runPath, whyRefused } from "./server.js";
import * as storage from "./storage.js";

const ARRIVED = "The reply was lost, but your action had arrived.";
const NOT_ARRIVED =
  "Your action has not arrived, so nothing was changed. " +
  "You can send it again: it keeps its id, and cannot be applied twice.";
const STALE = "Your earlier action did not arrive, and things have changed since.";
const UNSETTLED =
  "No reply came, so it is not known whether your action arrived. This page keeps asking. " +
  "You can send it again: it keeps its id, and cannot be applied twice.";

/** Returns the drafts of a step, or of a run and all its steps. */
const draftsUnder = (path) => storage.names(`draft ${path}/`).map(storage.read);

/** Returns the operation if it has been carried out or dropped, and otherwise null. */
async function completedOperation(id) {
  const { status, json } = await call("GET", `/operations/${id}`);
  return status === 200 && json.completion !== "pending" ? json : null;
}

export const commands = (scope) => ({
  notice: null,
  drafts: [],
  followed: null,

  /** Builds an action's form. It keeps the revision and the sentences that it was opened with. */
  formFor(action, path, revision) {
    const key = `draft ${path}/actions/${action.name}`;
    const earlier = storage.read(key);
    if (earlier?.sent) return earlier;
    return {
      key,
      path,
      revision,
      action: JSON.parse(JSON.stringify(action)),
      id: newId("console"),
      fields: refill(fieldsFor(action), earlier?.fields),
      inDialog: action.friction === "confirm" || action.friction === "form",
      about: path.split("/steps/")[1] ?? null,
    };
  },

  async take(action, path, revision) {
    if (this.busy) return;
    await this.openForm(this.formFor(action, path, revision));
    if (action.friction === "none") await this.submit();
  },

  hasNewerRevision(form) {
    return this.revisionOf(form.path) > form.revision;
  },

  isStale() {
    return !this.busy && !this.form.sent && !this.form.isDone && this.hasNewerRevision(this.form);
  },

  async submit() {
    const form = this.form;
    if (this.busy) return;
    const isRevision = Boolean(form.action.form?.fields);
    const fixed = { operation_id: form.id, revision: form.revision };
    const body = this.body(isRevision ? { ...fixed, input: {} } : fixed);
    if (!body) return;
    this.busy = true;
    const wasUnsettled = form.sent;
    form.sent = true;
    this.saveDraft(form);
    try {
      const reply = await call("POST", `${form.path}/actions/${form.action.name}`, body);
      if (reply.status === 202) await this.finish(form, reply.json);
      else if (reply.json.operation)
        await this.finish(form, reply.json.operation, reply.json.detail);
      else if (isLost(reply) || reply.json.code === "id_in_use") await this.settle(form, true);
      else this.refused(form, reply, wasUnsettled);
    } finally {
      this.busy = false;
    }
  },

  refused(form, reply, wasUnsettled) {
    form.sent = wasUnsettled;
    this.saveDraft(form);
    if (this.isShown(form)) this.showRefusal(reply);
    else this.showNotice(whyRefused(reply));
  },

  /** Asks what became of a command whose reply was lost. Polling asks too, without moving focus. */
  async settle(form, isAwaited) {
    const reply = await call("GET", `/operations/${form.id}`);
    if (reply.status === 200) {
      const lead = reply.json.status === "accepted" ? `${ARRIVED} ` : "";
      return this.finish(form, reply.json, lead + reply.json.message, isAwaited);
    }
    if (!isAwaited && (this.busy || !storage.read(form.key)?.sent)) return undefined;
    if (reply.status === 404 && !this.isShown(form) && this.hasNewerRevision(form)) {
      // Even if it arrived now it would be refused, so there is nothing left to wait for.
      form.sent = false;
      this.saveDraft(form);
      this.listDrafts();
      return this.showNotice(STALE);
    }
    const finding = reply.status === 404 ? NOT_ARRIVED : UNSETTLED;
    const isNews = form.finding !== finding;
    form.finding = finding;
    this.saveDraft(form);
    if (!isAwaited && !isNews) return;
    if (!this.isShown(form)) this.showNotice(finding);
    else if (isAwaited) this.showTrouble(finding);
    else this.trouble = finding;
  },

  async finish(form, operation, message = operation.message, isAwaited = true) {
    if (form.isDone) return;
    const isAccepted = operation.status === "accepted";
    const wasShown = this.isShown(form);
    // A refusal is stored under its id, so a draft that is kept will need a new one.
    Object.assign(form, { sent: false, isOpen: false, isDone: isAccepted });
    this.saveDraft(form);
    if (this.form?.key === form.key && form.inDialog) this.closeDialog();
    if (isAwaited) await this.refresh(); // Otherwise a poll found this, and has just refreshed.
    await this.conclude({ message, isAccepted, operation, takesFocus: isAwaited || wasShown });
  },

  async conclude({ message, isAccepted, operation, takesFocus }) {
    const isPending = operation.completion === "pending";
    // A worker is often quicker than the page.
    const ended = isPending ? await completedOperation(operation.id) : null;
    this.followed = isPending && !ended ? operation.id : null;
    if (ended) this.showCompletion(ended, message);
    else this.showNotice(message, isAccepted, operation.linked);
    this.listDrafts();
    if (takesFocus) await focus("state");
  },

  showNotice(text, isGood = false, linked = null) {
    this.notice = { text, isGood, linked };
    announce(text, { alone: !isGood }); // A conflict's sentence already says what changed.
  },

  showCompletion({ message, completion, linked }, earlier) {
    const lead = earlier.startsWith(ARRIVED) ? `${ARRIVED} ` : "";
    this.showNotice(lead + message, completion === "completed", linked);
  },

  isShown(form) {
    return this.form?.key === form.key && form.action.friction !== "none";
  },

  /** Runs after each poll. An accepted action may not be carried out yet, so this asks for it. */
  async followUp() {
    if (this.busy) return;
    for (const draft of draftsUnder(scope).filter((each) => each.sent)) {
      await this.settle(this.form?.key === draft.key ? this.form : draft, false);
    }
    const ended = this.followed && (await completedOperation(this.followed));
    if (!ended || ended.id !== this.followed) return;
    this.followed = null;
    this.showCompletion(ended, this.notice.text);
  },

  /** Restores the drafts after a reload, a new sign-in or a review page. */
  async resumeDrafts() {
    const arrived = storage.take(`outcome ${runPath(here.run)}`);
    if (arrived) await this.conclude(arrived);
    for (const draft of draftsUnder(scope)) {
      if (draft.isOpen && !this.form) await this.openForm(draft);
      if (draft.sent) await this.settle(this.form?.key === draft.key ? this.form : draft, true);
    }
    this.listDrafts();
  },

  listDrafts() {
    this.drafts = draftsUnder(scope).filter((each) => !each.isOpen && each.fields.some(isTyped));
  },

  discard(draft) {
    storage.remove(draft.key);
    this.listDrafts();
    focus("state");
  },
});
