// A list whose rows do not jump. A poll updates rows in place, and never adds, drops or moves one.

import { announce, focus } from "./focus.js";
import { patch } from "./patch.js";
import { count } from "./words.js";

/** Returns the URL's filters, without the empty ones that a form submits. */
export function filters() {
  const given = [...new URLSearchParams(location.search)];
  return new URLSearchParams(given.filter(([, value]) => value.trim()));
}

/** Loads a page that shows one list of the API, filtered by the URL. */
export const listed = (path, limit) => ({
  init() {
    this.startPolling();
  },

  async load() {
    const wanted = filters();
    if (!wanted.has("limit")) wanted.set("limit", limit);
    await this.read(`${path}?${wanted}`, (found) => this.receive(found));
  },
});

export const rows = ({ noun, plural = `${noun}s`, idOf, groupOf = () => "" }) => ({
  rows: [],
  latest: null,
  offer: "",

  receive(listing) {
    const isFirst = this.latest === null;
    this.latest = listing;
    if (isFirst) return this.arrange();
    const fresh = new Map(listing.items.map((item) => [idOf(item), item]));
    for (const row of this.rows) {
      const item = fresh.get(row.id);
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
    }));
    this.offer = "";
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
