// The banner of open circuit breakers. Only openings, closings and the need for a person are
// announced, and never a change of the counts or times.

import { announce, keepingFocus } from "./focus.js";
import { patch } from "./patch.js";
import { call, isLost, now, whyRefused } from "./server.js";

// While every breaker is closed, most polls skip this request.
const WHILE_CLOSED = 8000;

function* changes(before, after) {
  for (const { adapter, needs_person } of after) {
    const old = before.find((each) => each.adapter === adapter);
    if (!old) yield `The destination of ${adapter} is not answering.`;
    else if (needs_person && !old.needs_person) yield `The outage of ${adapter} needs a person.`;
  }
  for (const { adapter } of before) {
    if (!after.some((each) => each.adapter === adapter)) yield `Writes to ${adapter} go on again.`;
  }
}

export function outages() {
  let etag;
  let askedAt = -Infinity;

  return {
    outages: [],
    trialNotes: {},

    async readOutages() {
      if (!document.getElementById("outages")) return;
      if (!this.outages.length && performance.now() < askedAt + WHILE_CLOSED) return;
      askedAt = performance.now();
      const reply = await call("GET", "/breakers", null, etag);
      if (reply.status !== 200) return;
      const open = reply.json.items.filter((each) => each.state === "open");
      if (etag !== undefined) for (const news of changes(this.outages, open)) announce(news);
      etag = reply.headers.get("ETag");
      await keepingFocus(() => {
        patch(this, "outages", open.map((each) => ({ ...each, id: each.adapter })));
        this.trialNotes = {};
      });
    },

    isTrialAhead: ({ next_trial_at }) => Date.parse(next_trial_at) > now(),

    trialText(outage) {
      if (outage.trial_in_flight) return "A trial is in flight.";
      return outage.next_trial_at ? "The next trial is due." : "The next write will be a trial.";
    },

    async tryNow(adapter) {
      const reply = await call("POST", `/breakers/${adapter}/trials`);
      const failure = isLost(reply) ? "No answer came. It is safe to ask again." : null;
      const note = reply.status === 200 ? "A trial was requested." : (failure ?? whyRefused(reply));
      announce(note);
      await this.refresh();
      this.trialNotes = { [adapter]: note };
    },
  };
}
