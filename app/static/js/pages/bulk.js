// The bulk action page. The server stores the preview and runs it, so this page only follows it.

import { announce, focus } from "../focus.js";
import { page } from "../page.js";
import { patch } from "../patch.js";
import { polling } from "../polling.js";
import { filters, rows } from "../rows.js";
import { call, here, isLost, newId } from "../server.js";
import * as storage from "../storage.js";

const base = `${here.root}/bulk/${here.subject}`;
const given = location.pathname.slice(base.length + 1);
const id = given || newId("console", 8);
const path = `/bulk-actions/${id}`;
const PREVIEW_TIMEOUT = 600_000;
const LOST = "No reply came. It is safe to press the button again: no step is acted on twice.";
const SIGNED_OUT = "You are signed out, so that request was refused.";

// The first click changes the page, so the second could land on another button or link.
function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("a, button")) return;
  event.preventDefault();
  event.stopPropagation();
}

page(polling(), rows({ noun: "step" }), {
  bulk: null,
  refused: [],
  reason: storage.read(`reason ${id}`) ?? "",
  trouble: "",
  isSending: false,

  init() {
    addEventListener("click", ignoreSecondClick, { capture: true });
    this.startPolling();
  },

  async load() {
    if (!given && !this.bulk) return this.preview();
    if (!(await this.read(path, (found) => this.show(found)))) return;
    const wanted = filters();
    if (wanted.has("group") || wanted.has("outcome")) {
      await this.read(`${path}/steps?${wanted}`, (found) => (this.latest = found));
    }
    if (!this.bulk.refused) return;
    const outcomes = this.bulk.refusals.map((each) => `outcome=${each.outcome}`).join("&");
    await this.read(`${path}/steps?${outcomes}&limit=20`, ({ items }) => (this.refused = items));
  },

  async preview() {
    const body = JSON.stringify({ id, action: here.subject });
    const reply = await call("POST", `/bulk-actions?${filters()}`, body, null, PREVIEW_TIMEOUT);
    if (!this.heard(reply)) return;
    history.replaceState(null, "", `${base}/${id}`);
    this.bulk = reply.json;
  },

  show(found) {
    if (this.bulk && this.bulk.state !== found.state) {
      this.trouble = "";
      announce(found.message);
    }
    patch(this, "bulk", found);
  },

  keepReason(event) {
    this.reason = event.target.value;
    storage.write(`reason ${id}`, this.reason);
  },

  confirm() {
    return this.send("advance", JSON.stringify({ reason: this.reason }));
  },

  async send(request, body) {
    if (this.isSending) return;
    Object.assign(this, { isSending: true, trouble: "" });
    const reply = await call("POST", `${path}/${request}`, body);
    if (isLost(reply)) this.trouble = reply.json.detail ?? LOST;
    else if (reply.status === 401) this.trouble = `${SIGNED_OUT} ${this.bulk.message}`;
    else if (reply.status !== 200) this.trouble = reply.json.errors?.reason[0] ?? reply.json.detail;
    if (!this.trouble) await focus("state");
    await this.refresh();
    this.isSending = false;
    if (this.trouble) announce(this.trouble);
    if (reply.status === 422) await focus("reason");
  },

  isPreview() {
    return this.bulk.state === "previewed";
  },

  awaitsAuthor() {
    return this.bulk.pending > 0 && this.bulk.state !== "running";
  },

  groups(included) {
    return this.bulk.groups.filter((group) => group.included === included);
  },

  refusedFor({ outcome }) {
    const found = this.refused.filter((each) => each.outcome === outcome);
    return found.map((each) => `${each.run}/${each.step}`);
  },

  /** Returns the heading for the steps that the address asks for. */
  listHeading() {
    const group = this.bulk.groups.find((each) => each.id === filters().get("group"));
    const kind = group && `${group.included ? "Included" : "Left out"} (${group.headline})`;
    const refusal = this.bulk.refusals.find((each) => each.outcome === filters().get("outcome"));
    return `${kind ?? (refusal ? "Not applied" : "Listed")}: ${this.range()}`;
  },

  scope() {
    const wanted = new URLSearchParams(this.bulk.filters);
    const names = [...new Set(wanted.keys())];
    const said = names.map((name) => `${name}: ${wanted.getAll(name).join(", ")}`);
    return said.join("; ") || "All steps";
  },

  urlOf(name) {
    return this.stepUrl(...name.split("/"));
  },
});
