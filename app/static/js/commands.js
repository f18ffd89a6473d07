// Submits an action at most once, and finds out what became of it. A page supplies
// `revisionOf(path)`, and may override `conclude`.
//
// An operation id belongs to one content. `form.id` is given when the form is sent, and is dropped
// when the form is edited. `form.sent` lists the ids whose outcome is not known, or is null.

import { fieldsFor } from "./action_fields.js";
import { draftKey, draftsUnder, fromDraft } from "./drafts.js";
import { focus, releaseFocus } from "./focus.js";
import { isTyped } from "./fields.js";
import { notices } from "./notices.js";
import { call, here, isLost, newId, runPath, whyRefused } from "./server.js";
import * as storage from "./storage.js";

const ARRIVED = "The reply was lost, but your action had arrived.";
const EARLIER_APPLIED =
  "The earlier version that you sent was applied. The changes that you made after it were not.";
const RETRACT_IT = "If the earlier receipt is wrong, ask an admin to retract it first.";
const NOT_ARRIVED =
  "Your action has not arrived, so nothing was changed. " +
  "You can send it again: it cannot be applied twice.";
const STALE = "Your earlier action did not arrive, and things have changed since.";
const UNSETTLED =
  "No reply came, so it is not known whether your action arrived. This page keeps asking. " +
  "You can send it again: it cannot be applied twice.";
const EARLIER_UNSETTLED =
  "Your changes were not sent, because it is not known whether the earlier version arrived. " +
  "This page keeps asking.";

const earlierApplied = ({ action }) =>
  action === "attach_receipt" ? `${EARLIER_APPLIED} ${RETRACT_IT}` : EARLIER_APPLIED;

/** Returns the reply for the id that arrived, or else a failed reply if there is one, or a 404. */
async function askAbout(ids) {
  const replies = await Promise.all(ids.map((id) => call("GET", `/operations/${id}`)));
  return (
    replies.find((each) => each.json.status === "accepted") ??
    replies.find((each) => ![200, 404].includes(each.status)) ??
    replies.find((each) => each.status === 200) ??
    replies[0]
  );
}

export const commands = (scope) => ({
  ...notices(),
  drafts: [],

  /** Builds an action's form. It keeps the revision and the sentences that it was opened with. */
  formFor(action, path, revision) {
    const key = draftKey(path, action);
    const earlier = storage.read(key);
    if (earlier?.sent) return earlier;
    return {
      key,
      path,
      revision,
      action: JSON.parse(JSON.stringify(action)),
      id: null,
      sent: null,
      fields: fromDraft(fieldsFor(action), earlier),
      inDialog: action.friction === "confirm" || action.friction === "form",
      about: path.split("/steps/")[1] ?? null,
    };
  },

  async take(action, path, revision) {
    if (this.busy) return;
    await this.openForm(this.formFor(action, path, revision));
    if (action.friction === "none") await this.submit();
  },

  afterEdit() {
    this.form.id = null;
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
    this.busy = true;
    try {
      const isChanged = form.sent && !form.id;
      if (!isChanged || (await this.earlierIsAbsent(form))) await this.send(form);
    } finally {
      this.busy = false;
    }
  },

  /** All versions of a form have one revision, so at most one is applied if one arrives late. */
  async earlierIsAbsent(form) {
    const reply = await askAbout(form.sent);
    if (reply.status === 200) await this.finish(form, reply.json, { wasLost: true });
    else if (isLost(reply)) this.showTrouble(EARLIER_UNSETTLED);
    else if (reply.status !== 404) this.showRefusal(reply);
    return reply.status === 404 && this.form === form;
  },

  async send(form) {
    const [id, unanswered] = [form.id ?? newId("console"), form.sent];
    const isRevision = Boolean(form.action.form?.fields);
    const { basis } = form.action;
    const fixed = { operation_id: id, revision: form.revision, ...(basis ? { basis } : {}) };
    const body = this.body(isRevision ? { ...fixed, input: {} } : fixed);
    if (!body) return;
    this.notice = null;
    Object.assign(form, { id, sent: [...new Set([...(unanswered ?? []), id])] });
    this.saveDraft(form);
    const reply = await call("POST", `${form.path}/actions/${form.action.name}`, body);
    const { operation, detail, code } = reply.json;
    // A copy of this tab has sent other content under the id.
    if (code === "id_in_use") form.id = null;
    if (reply.status === 202) await this.finish(form, reply.json);
    else if (operation) await this.finish(form, { ...operation, message: detail });
    else if (isLost(reply) || code === "id_in_use") await this.settle(form, true);
    else this.refused(form, reply, unanswered);
  },

  refused(form, reply, unanswered) {
    Object.assign(form, { id: unanswered?.includes(form.id) ? form.id : null, sent: unanswered });
    this.saveDraft(form);
    if (this.isShown(form)) this.showRefusal(reply);
    else this.showNotice(whyRefused(reply), { path: form.path });
  },

  /** Asks what became of a command whose reply was lost. Polling asks too, without moving focus. */
  async settle(asked, isAwaited) {
    if (!asked.sent) return undefined;
    const reply = await askAbout(asked.sent);
    // Meanwhile the form may have been opened, edited, sent again or settled.
    const form = this.form?.key === asked.key ? this.form : (storage.read(asked.key) ?? asked);
    if (!form.sent || (!isAwaited && (this.busy || !storage.read(form.key)?.sent))) return undefined;
    if (reply.status === 200) return this.finish(form, reply.json, { wasLost: true, isAwaited });
    if (reply.status === 404 && !this.isShown(form) && this.hasNewerRevision(form)) {
      // Even if it arrived now it would be refused, so there is nothing left to wait for.
      Object.assign(form, { id: null, sent: null });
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

  async finish(form, operation, { wasLost = false, isAwaited = true } = {}) {
    if (!form.sent) return;
    const isAccepted = operation.status === "accepted";
    const isEarlier = isAccepted && operation.id !== form.id;
    const lead = isEarlier ? earlierApplied(operation) : isAccepted && wasLost ? ARRIVED : "";
    const wasShown = this.isShown(form);
    Object.assign(form, { id: null, sent: null, isOpen: false, isDone: isAccepted && !isEarlier });
    this.saveDraft(form);
    if (this.form?.key === form.key && form.inDialog) this.closeDialog();
    if (isAwaited || wasShown) releaseFocus();
    if (isAwaited) await this.refresh(); // Otherwise a poll found this, and has just refreshed.
    await this.conclude({ operation, lead, isWarning: isEarlier, takesFocus: isAwaited || wasShown });
  },

  /** Shows an operation's outcome, or the `message` with which the start page left. */
  async conclude(outcome) {
    if (outcome.message) this.showNotice(outcome.message, { isGood: outcome.isAccepted });
    else await this.showOperation(outcome.operation, outcome);
    this.listDrafts();
    if (outcome.takesFocus) await focus("state");
  },

  isShown(form) {
    return this.form?.key === form.key && form.action.friction !== "none";
  },

  /** Runs after each poll. */
  async followUp() {
    if (this.busy) return;
    await this.updateNotice();
    for (const draft of draftsUnder(scope)) await this.settle(draft, false);
  },

  /** Restores the drafts after a reload, a new sign-in or a review page. */
  async resumeDrafts() {
    const arrived = storage.take(`outcome ${runPath(here.run)}`);
    if (arrived) await this.conclude(arrived);
    for (const draft of draftsUnder(scope)) {
      if (draft.isOpen && !this.form) await this.openForm(draft);
      await this.settle(draft, true);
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
