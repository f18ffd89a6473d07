import { page } from "../page.js";
import { polling } from "../polling.js";
import { filters, rows } from "../rows.js";
import { here } from "../server.js";

page(polling(), rows({ noun: "request", idOf: (run) => run.id }), {
  init() {
    this.startPolling();
  },

  async load() {
    const offset = filters().get("offset") ?? 0;
    const wanted = new URLSearchParams({ initiator: here.actor, limit: 25, offset });
    for (const [name, value] of filters()) {
      if (["batch", "outcome"].includes(name)) wanted.set(name, value);
    }
    await this.read(`/runs?${wanted}`, (found) => this.receive(found));
  },
});
