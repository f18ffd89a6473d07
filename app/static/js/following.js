// Confirms, follows and cancels a bulk action. The page reads it, and passes it to `show`.

import { announce, focus } from "./focus.js";
import { patch } from "./patch.js";
import { call, isLost } from "./server.js";

export const LOST = "No reply came. It is safe to press the button again: no step is acted on twice.";
const SIGNED_OUT = "You are signed out, so that request was refused.";

export const following = (path) => ({
  bulk: null,
  trouble: "",
  isSending: false,

  init() {
    this.startPolling();
  },

  show(found) {
    if (this.bulk && this.bulk.state !== found.state) {
      this.trouble = "";
      announce(found.message);
    }
    patch(this, "bulk", found);
  },

  async send(request, body) {
    if (this.isSending) return;
    Object.assign(this, { isSending: true, trouble: "" });
    const reply = await call("POST", `${path}/${request}`, body);
    if (isLost(reply)) this.trouble = reply.json.detail ?? LOST;
    else if (reply.status === 401) this.trouble = `${SIGNED_OUT} ${this.bulk.message}`;
    else if (reply.status !== 200) this.trouble = reply.json.errors?.reason[0] ?? reply.json.detail;
    // The sign-in may end before the next poll. A statement has more fields than this reply.
    else this.show({ ...this.bulk, ...reply.json });
    if (!this.trouble) document.getElementById("state").scrollIntoView({ block: "nearest" });
    await this.refresh(); // Before the focus moves, or a screen reader would speak the old heading.
    if (!this.trouble) await focus("state");
    this.isSending = false;
    if (this.trouble) announce(this.trouble);
    if (reply.status === 422) await focus("reason");
  },

  isPreview() {
    return this.bulk.state === "previewed";
  },

  awaitsAuthor() {
    return this.bulk.pending > 0 && this.bulk.state !== "running";
  },
});
