import { causes } from "../causes.js";
import { page } from "../page.js";
import { patch } from "../patch.js";
import { polling } from "../polling.js";
import { previewing } from "../previewing.js";
import { filters, rows, without } from "../rows.js";
import { call, here, stepPath } from "../server.js";
import * as storage from "../storage.js";

const PAGE = 50;
// With one of these filters, the list is not limited to the open steps of the worklist.
const SEARCHES = [
  "query",
  "contains",
  "state",
  "ending",
  "run",
  "scheduled",
  "awaits_write",
  "absent_in",
];
const isSearch = SEARCHES.some((name) => filters().has(name));
// The summary counts each part of the worklist, whichever part the list shows.
const counted = () => without("category", "worklist", "offset", "limit", "sort");
const SORTED = "sorted";
// Groups would break up any order but the worklist's own.
const isGrouped = (filters().get("sort") ?? "worklist") === "worklist";
const groupOf = (step) => (isGrouped ? (step.category ?? "") : SORTED);
const list = rows({
  noun: "step",
  idOf: (step) => `${step.run}/${step.name}`,
  groupOf,
});

page(polling(), list, previewing(), causes(), {
  summary: null,
  openBulks: [],
  groupOf,

  init() {
    const remember = () => storage.write("worklist", location.search);
    remember();
    addEventListener("pageshow", remember);
    this.listenForKeys();
    this.startListing();
  },

  arrange() {
    list.arrange.call(this);
    this.arrangeCauses();
    this.keepSelection();
  },

  async load() {
    const summarise = (found) => patch(this, "summary", found);
    if (!(await this.read(`/summary?${counted()}`, summarise))) return;
    if (!(await this.read(`/steps?${this.wanted()}`, (found) => this.receive(found)))) return;
    if (this.updateCauses()) this.offer ||= "Update the list";
    await this.recheck("/steps", this.wanted(), ({ run, name }) => ({ run, step: name }));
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
    if (!isSearch && this.showsEverythingOpen()) wanted.set("worklist", "open");
    return wanted;
  },

  showsEverythingOpen() {
    const part = filters().get("worklist") ?? (isSearch ? null : "open");
    return part === "open" && !filters().has("category");
  },

  /** Rereads the rows that have left the list, so that each shows what became of its step. */
  async reread() {
    const left = this.rows.filter((row) => row.matches === false && !row.item.ending);
    for (const row of this.inTurn(left)) {
      const { status, json } = await call("GET", stepPath(row.item.run, row.item.name));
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

  stuckFor({ stuck_since: since }) {
    if (!since) return "";
    // Reading the time of the last poll keeps this up to date. Seconds would change at each one.
    if (Date.parse(this.readAt) - Date.parse(since) < 60_000) return "For under a minute";
    return `For ${this.ago(since).replace(/ ago$/, "")}`;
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
    const wanted = [...counted()];
    const matches = (outage) =>
      wanted.every(([name, value]) => value === { dead: "true", adapter: outage.adapter }[name]);
    return this.outages.filter((outage) => outage.needs_person && matches(outage));
  },

  listedOutages() {
    return this.showsEverythingOpen() ? this.longOutages() : [];
  },

  everywhereUrl() {
    const wanted = without("query", "offset");
    wanted.set("contains", filters().get("query"));
    return `?${wanted}`;
  },

  waitingUrl({ adapter }) {
    return `?${new URLSearchParams({ adapter, awaits_write: true })}`;
  },

  categoryUrl(name) {
    const wanted = without("category", "worklist", "offset");
    if (name) wanted.set("category", name);
    else if (isSearch) wanted.set("worklist", "open");
    return `${location.pathname}?${wanted}`.replace(/\?$/, "");
  },

  countsOf(name) {
    return this.summary[name];
  },

  /** Returns the URL that adds this filter, or null if no filter can express it. */
  narrowedUrl(name, value) {
    if (!name || (value === "unknown" && name === "latest_family")) return null;
    const wanted = without("offset", "category");
    wanted.set("worklist", "all");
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
