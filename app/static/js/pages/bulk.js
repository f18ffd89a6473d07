// The bulk action page. The server stores the preview and runs it, so this page only follows it.

import { following } from "../following.js";
import { page } from "../page.js";
import { polling } from "../polling.js";
import { filters, rows } from "../rows.js";
import { call, here, newId } from "../server.js";
import * as storage from "../storage.js";

const base = `${here.root}/bulk/${here.subject}`;
const given = location.pathname.slice(base.length + 1);
const id = given || newId("console", 8);
const path = `/bulk-actions/${id}`;
const PREVIEW_TIMEOUT = 600_000;

page(polling(), rows({ noun: "step" }), following(path), {
  refused: [],
  reason: storage.read(`reason ${id}`) ?? "",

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

  keepReason(event) {
    this.reason = event.target.value;
    storage.write(`reason ${id}`, this.reason);
  },

  confirm() {
    return this.send("advance", JSON.stringify({ reason: this.reason }));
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
