// Times as people read them. They are in UTC, like those in the server's sentences.

import { now } from "./server.js";
import { count } from "./words.js";

const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
const UNITS = [
  ["day", 86_400],
  ["hour", 3_600],
  ["minute", 60],
  ["second", 1],
];

export function moment(iso, withSeconds = true) {
  const clock = `${iso.slice(11, withSeconds ? 19 : 16)} UTC`;
  const day = DAY.format(new Date(iso));
  return day === DAY.format(now()) ? clock : `${day}, ${clock}`;
}

export function ago(iso) {
  const seconds = (now() - Date.parse(iso)) / 1000;
  const [unit, size] = UNITS.find((each) => seconds >= each[1]) ?? [];
  return unit ? `${count(Math.floor(seconds / size), unit)} ago` : "just now";
}

/** Whether two times would be shown differently by more than their rounding. */
export const differ = (one, other) => Math.abs(Date.parse(one) - Date.parse(other)) >= 1000;

/** Rounds milliseconds up to an ISO time, since a time control holds only whole seconds. */
export const nextSecond = (time) => new Date(Math.ceil(time / 1000) * 1000).toISOString();
