import { page } from "../page.js";
import { patch } from "../patch.js";
import { pausing } from "../pausing.js";
import { polling } from "../polling.js";
import { here } from "../server.js";
import { count } from "../words.js";

const STYLES = {
  not_answering: "rejected",
  paused: "blocked",
  recovering: "waiting",
  unreliable: "unknown",
  answering: "verified",
  idle: "pending",
};
const sum = (hours, of) => hours.reduce((total, hour) => total + of(hour), 0);
const duration = (seconds) =>
  seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`;

page(polling(), pausing("adapter"), {
  destinations: null,
  duration,

  async load() {
    await this.read("/destinations", ({ items }) => {
      // The server puts trouble first. Once they are shown, they keep their places.
      const order = [...(this.destinations ?? []), ...items].map((each) => each.name);
      items.sort((one, other) => order.indexOf(one.name) - order.indexOf(other.name));
      patch(this, "destinations", items);
    });
  },

  pausable() {
    return this.destinations;
  },

  // Only when it is first drawn, so that a poll never opens or closes it.
  openIf: (details, isWanted) => details.toggleAttribute("open", Boolean(isWanted)),
  styleOf: ({ health }) => STYLES[health],
  number: (size) => size.toLocaleString("en-GB"),
  listUrl: ({ filters }) => `${here.root}/worklist?${filters}`,
  bulkUrl: (action, { filters }) => `${here.root}/bulk/${action}?${filters}`,
  openCounts: ({ counts }) => Object.values(counts).filter((each) => each.count),
  busyHours: ({ hours }) => hours.filter((hour) => hour.calls),
  most: ({ hours }, measure) => Math.max(...hours.map((hour) => hour[measure] ?? 0)),

  /** Returns a bar's height. A value above 0 is always tall enough to be seen. */
  height(value, most) {
    return { height: value ? `max(2px, ${(100 * value) / most}%)` : "0" };
  },

  dayInWords({ hours }) {
    const calls = sum(hours, (hour) => hour.calls);
    const mean = sum(hours, (hour) => hour.calls * hour.mean_seconds) / calls;
    return `${count(calls, "call")} in the last 24 hours, taking ${duration(mean)} on average`;
  },

  total({ hours }, outcome) {
    return sum(hours, (hour) => hour[outcome]);
  },
});
