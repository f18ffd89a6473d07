// A list whose rows do not jump. A poll updates rows in place, and never adds, drops or moves one.

import { announce, focus } from "./focus.js";
import { patch } from "./patch.js";
import { call } from "./server.js";
import * as storage from "./storage.js";
import { count } from "./words.js";

const RECHECKED_AT_ONCE = 10;

/** Returns the URL's filters, without the empty ones that a form submits. */
export function filters() {
  const given = [...new URLSearchParams(location.search)];
  return new URLSearchParams(given.filter(([, value]) => value.trim()));
}

export function without(...names) {
  const wanted = filters();
  for (const name of names) wanted.delete(name);
  return wanted;
}

/**
 * Loads a page that shows one list of the API, filtered by the URL. `only` returns the filters that
 * single out an item, if there are any.
 */
export const listed = (path, limit, only) => ({
  init() {
    this.startListing();
  },

  async load() {
    const wanted = filters();
    if (!wanted.has("limit")) wanted.set("limit", limit);
    const isRead = await this.read(`${path}?${wanted}`, (found) => this.receive(found));
    if (isRead && only) await this.recheck(path, wanted, only);
  },
});

export const rows = ({ noun, plural = `${noun}s`, idOf, groupOf = () => "" }) => ({
  rows: [],
  latest: null,
  offer: "",

  /** Starts to poll. After Back or a reload, the page is as it was when the reader left it. */
  async startListing() {
    addEventListener("pageshow", ({ persisted }) => {
      if (persisted) document.querySelector("form.filters")?.reset();
    });
    addEventListener("pagehide", () => storage.write(`scroll ${location.href}`, scrollY));
    const top = storage.take(`scroll ${location.href}`);
    await this.startPolling();
    // The browser gave up on the position, since the rows were not there yet.
    const [{ type }] = performance.getEntriesByType("navigation");
    if (top && type !== "navigate") requestAnimationFrame(() => scrollTo({ top }));
  },

  /** Submits an option that stands for several values as those values, and drops empty filters. */
  tidyFilters({ target, formData }) {
    for (const option of target.querySelectorAll("[data-several]:checked")) {
      const { name } = option.parentElement;
      formData.delete(name);
      for (const value of option.value.split(",")) formData.append(name, value);
    }
    if (formData.has("contains_")) formData.set("contains", formData.get("contains_"));
    formData.delete("contains_");
    for (const [name, value] of [...formData]) if (!value) formData.delete(name);
  },

  recentUrl(since, before, span) {
    const wanted = without("offset", before);
    wanted.set(since, span);
    return `?${wanted}`;
  },

  receive(listing) {
    const isFirst = this.latest === null;
    this.latest = listing;
    if (isFirst) return this.arrange();
    const fresh = new Map(listing.items.map((item) => [idOf(item), item]));
    for (const row of this.rows) {
      const item = fresh.get(row.id);
      // A row that is not on this page may be on another, unless this page is the whole list.
      if (item || !row.hasLeft) row.matches = item ? true : null;
      if (!item && listing.count === listing.total) row.matches = false;
      row.hasLeft = !item;
      if (item) patch(row, "item", JSON.parse(JSON.stringify(item)));
      fresh.delete(row.id);
    }
    const hasMoved = this.rows.some((row) => row.hasLeft || row.group !== groupOf(row.item));
    if (fresh.size && !this.offer.startsWith("Show")) announce(`There are new ${plural} to show.`);
    this.offer = fresh.size
      ? `Show ${count(fresh.size, `new ${noun}`, `new ${plural}`)}`
      : hasMoved
        ? "Update the list"
        : "";
  },

  arrange() {
    const items = JSON.parse(JSON.stringify(this.latest.items));
    this.rows = items.map((item) => ({
      id: idOf(item),
      group: groupOf(item),
      item,
      hasLeft: false,
      matches: true,
    }));
    this.offer = "";
  },

  /** Returns a few of these rows, and others the next time. */
  inTurn(some) {
    some.sort((one, other) => (one.readAt ?? 0) - (other.readAt ?? 0));
    const due = some.slice(0, RECHECKED_AT_ONCE);
    for (const row of due) row.readAt = performance.now();
    return due;
  },

  /** Asks whether the rows that have left this page still match the list's query. */
  async recheck(path, query, only) {
    for (const row of this.inTurn(this.rows.filter((r) => r.hasLeft && r.matches !== false))) {
      const wanted = new URLSearchParams(query);
      wanted.delete("offset");
      for (const [name, value] of Object.entries(only(row.item))) wanted.set(name, value);
      const { status, json } = await call("GET", `${path}?${wanted}`);
      if (status !== 200) continue;
      row.matches = json.total > 0;
      if (row.matches) patch(row, "item", json.items[0]);
    }
  },

  whereNow({ hasLeft, matches }) {
    if (!hasLeft || matches === null) return "";
    return matches ? "Moved to another page" : "Left this list";
  },

  updateList() {
    this.arrange();
    focus("state");
  },

  range() {
    const { offset, count: shown, total } = this.latest;
    if (shown === total || !shown) return count(total, noun, plural);
    return `${offset + 1} to ${offset + shown} of ${count(total, noun, plural)}`;
  },

  /** Returns the URL of the next or the previous page, or null if there is none. */
  pageUrl(direction) {
    const { offset, limit, total } = this.latest;
    if (direction < 0 ? offset === 0 : offset + limit >= total) return null;
    const wanted = filters();
    wanted.set("offset", Math.max(0, Math.min(offset, total) + direction * limit));
    return `?${wanted}`;
  },
});
