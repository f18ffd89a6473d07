import { page } from "../page.js";
import { patch } from "../patch.js";
import { polling } from "../polling.js";
import { previewing } from "../previewing.js";
import { filters, rows } from "../rows.js";
import { call, here, stepPath } from "../server.js";
import * as storage from "../storage.js";

const PAGE = 50;
const REREAD_AT_ONCE = 10;
const EVERYWHERE = ["category", "query", "state", "ending", "run", "scheduled", "absent_in"];
const SORTED = "sorted";
// Groups would break up any order but the worklist's own.
const isGrouped = (filters().get("sort") ?? "worklist") === "worklist";
const groupOf = (step) => (isGrouped ? (step.category ?? "") : SORTED);
const list = rows({
  noun: "step",
  idOf: (step) => `${step.run}/${step.name}`,
  groupOf,
});

function without(...names) {
  const wanted = filters();
  for (const name of names) wanted.delete(name);
  return wanted;
}

page(polling(), list, previewing(), {
  summary: null,
  openBulks: [],
  groupOf,

  init() {
    storage.write("worklist", location.search);
    this.listenForKeys();
    this.startPolling();
  },

  arrange() {
    list.arrange.call(this);
    this.keepSelection();
  },

  async load() {
    const counted = without("category", "offset", "limit", "sort");
    if (!(await this.read(`/summary?${counted}`, (found) => patch(this, "summary", found)))) return;
    if (!(await this.read(`/steps?${this.wanted()}`, (found) => this.receive(found)))) return;
    await this.reread();
    await this.readPreview();
    await this.followUp();
    const open = "/bulk-actions?state=running&state=interrupted";
    await this.read(open, ({ items }) => (this.openBulks = items));
  },

  /** Returns the list's query. Accepted risks need no decision, so only a search includes them. */
  wanted() {
    const wanted = new URLSearchParams({ sort: "worklist", limit: PAGE });
    for (const name of filters().keys()) wanted.delete(name);
    for (const [name, value] of filters()) wanted.append(name, value);
    if (EVERYWHERE.some((name) => wanted.has(name))) return wanted;
    for (const { name } of this.summary.categories) {
      if (name !== "accepted_risk") wanted.append("category", name);
    }
    return wanted;
  },

  /** Rereads the rows that have left the list, so that each shows what became of its step. */
  async reread() {
    const left = this.rows.filter((row) => row.hasLeft && !row.item.ending);
    left.sort((one, other) => (one.rereadAt ?? 0) - (other.rereadAt ?? 0));
    for (const row of left.slice(0, REREAD_AT_ONCE)) {
      const { status, json } = await call("GET", stepPath(row.item.run, row.item.name));
      row.rereadAt = performance.now();
      if (status === 200) patch(row, "item", json);
    }
  },

  groups() {
    return [...new Set(this.rows.map((row) => row.group))];
  },

  rowsIn(group) {
    return this.rows.filter((row) => row.group === group);
  },

  labelOf(name) {
    if (name === SORTED) return this.capital(`${filters().get("sort")} first`);
    return (
      this.summary.categories.find((each) => each.name === name)?.label ?? "No decision needed"
    );
  },

  awaited({ dead, ending }) {
    if (dead) return "Waits for a person";
    return ending ? "Ended" : "Waits for another step";
  },

  countOf(name) {
    return this.summary?.categories.find((each) => each.name === name).count ?? 0;
  },

  openCount() {
    if (!this.summary) return 0;
    return this.summary.total - this.countOf("accepted_risk") + this.longOutages().length;
  },

  /** Returns the outages that need a person. A filter that only steps can match leaves none. */
  longOutages() {
    const wanted = [...without("category", "offset", "limit", "sort")];
    const matches = (outage) =>
      wanted.every(([name, value]) => value === { dead: "true", adapter: outage.adapter }[name]);
    return this.outages.filter((outage) => outage.needs_person && matches(outage));
  },

  listedOutages() {
    return filters().has("category") ? [] : this.longOutages();
  },

  waitingUrl({ adapter }) {
    const states = ["ready", "retryable", "rate_limited", "unknown"].map((each) => ["state", each]);
    return `?${new URLSearchParams([["adapter", adapter], ["dead", "false"], ...states])}`;
  },

  categoryUrl(name) {
    const wanted = without("category", "offset");
    if (name) wanted.set("category", name);
    return `${location.pathname}?${wanted}`.replace(/\?$/, "");
  },

  countsOf(name) {
    return this.summary[name];
  },

  /** Returns the URL that adds this filter, or null if no filter can express it. */
  narrowedUrl(name, value) {
    if (!name || (value === "unknown" && name !== "reason_family")) return null;
    const wanted = without("offset", "category");
    wanted.set(name, value);
    return `?${wanted}`;
  },

  bulkUrl(action) {
    const wanted = this.wanted();
    for (const name of ["sort", "limit", "offset"]) wanted.delete(name);
    return `${here.root}/bulk/${action}?${wanted}`;
  },

  height(bucket) {
    const most = Math.max(1, ...this.summary.trend.map((each) => each.count));
    return { height: `${bucket.count ? Math.max(8, (100 * bucket.count) / most) : 0}%` };
  },

  busyHours() {
    return this.summary.trend.filter((bucket) => bucket.count);
  },

  trendTotal() {
    return this.summary.trend.reduce((sum, bucket) => sum + bucket.count, 0);
  },
});
