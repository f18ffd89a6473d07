// Shows who else has this step open. It is a hint and not a lock.

import { call, here } from "./server.js";

const EVERY = 6000;

export function presence(path) {
  let askedAt = -Infinity;
  return {
    others: "",

    async reportPresence() {
      if (here.readOnly || performance.now() - askedAt < EVERY) return;
      askedAt = performance.now();
      const { json } = await call("PUT", `${path}/viewers`);
      this.others = json.others?.join(", ") ?? "";
    },
  };
}
