// A statement's preview. It is a bulk action, so the server applies it and this page follows it.

import { announce } from "../focus.js";
import { following, LOST } from "../following.js";
import { page } from "../page.js";
import { polling } from "../polling.js";
import { filters, rows } from "../rows.js";
import { call, here, isLost, newId, whyRefused } from "../server.js";

const path = `/statements/${here.subject}`;
const PAGE = 50;
const PREVIEW_TIMEOUT = 600_000;
const STYLES = {
  missing: "rejected",
  duplicated: "doubled",
  found: "verified",
  absent: "ended",
  undecided: "unknown",
  ambiguous: "unknown",
  foreign: "pending",
  confirmed: "verified",
};
let retryId = newId("console", 8);
const entries = rows({ noun: "entry", plural: "entries" });

page(polling(), entries, following(`/bulk-actions/${here.subject}`), {
  listed: filters().get("group"),

  async load() {
    if (!(await this.read(path, (found) => this.show(found))) || !this.listed) return;
    const wanted = filters();
    if (!wanted.has("limit")) wanted.set("limit", PAGE);
    await this.read(`${path}/entries?${wanted}`, (found) => (this.latest = found));
  },

  /** Retries the steps that this statement showed absent. The server checks each one again. */
  async retry() {
    if (this.isSending) return;
    Object.assign(this, { isSending: true, trouble: "" });
    const id = retryId;
    const body = JSON.stringify({ id, action: "retry" });
    const wanted = `/bulk-actions?${this.bulk.retry_filters}`;
    let reply = await call("POST", wanted, body, null, PREVIEW_TIMEOUT);
    if (reply.status === 201) reply = await call("POST", `/bulk-actions/${id}/advance`, "{}");
    this.isSending = false;
    if (!isLost(reply)) retryId = newId("console", 8);
    if (reply.status === 200) return location.assign(`${here.root}/bulk/retry/${id}`);
    this.trouble = isLost(reply) ? LOST : whyRefused(reply);
    announce(this.trouble);
  },

  heading() {
    if (!this.isPreview()) return this.bulk.message;
    if (!this.bulk.pending) return "This statement changes no step.";
    return `This statement is evidence for ${this.count(this.bulk.pending, "step")}.`;
  },

  groups() {
    return this.bulk.summary.filter((each) => !this.listed || each.group === this.listed);
  },

  entries(group) {
    return this.listed ? (this.latest?.items ?? []) : group.examples;
  },

  styleOf: ({ group }) => STYLES[group],
  rowsOf: (entry) => `${entry.rows.length > 1 ? "Rows" : "Row"} ${entry.rows.join(", ")}`,
  isRefused: ({ outcome }) => ![null, "pending", "accepted"].includes(outcome),

  columns() {
    const { key, match, reference, only } = this.bulk.settings;
    const pairing = key ? `Keys in “${key}”` : `Paired by ${match.join(", ")}`;
    const effects = only.length ? `only ${only.join(", ")}` : "every row";
    return `${pairing}; references in “${reference}”; ${effects}.`;
  },
});
