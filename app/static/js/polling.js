// Polls the server, and says so when that stops working. A page supplies `async load()`, which
// calls `read` for each resource that it shows.

import { announce, keepingFocus } from "./focus.js";
import { call, isLost, lastServerTime } from "./server.js";
import * as storage from "./storage.js";
import { ago } from "./times.js";

const EVERY = 2000;
const BY_STATUS = { 401: "signed_out", 403: "forbidden", 404: "missing", 422: "invalid" };
const CONNECTION_PROBLEMS = {
  offline: ["Counterfoil cannot be reached.", "This page keeps trying."],
  signed_out: ["You are signed out.", "Anything that you typed is kept in this tab."],
  forbidden: ["Your role no longer allows this page.", "If you need it, ask an admin."],
  missing: ["This no longer exists.", "Check the address."],
  invalid: ["The address has a filter that cannot be used.", ""],
};
const NO_WORKER = "No worker is alive, so nothing is sent.";
const A_WORKER = "A worker is alive again.";
const RESTORED = "The store was restored, and all writes are paused.";
const RESUMED = "Writes were resumed after the restore.";

export function polling() {
  const etags = new Map();
  let timer;
  let found = "loading";
  let lastLoad = Promise.resolve();

  return {
    connection: "loading",
    complaint: "",
    isUnattended: false,
    isRestored: false,
    readAt: null,
    age: "",
    paused: storage.read("paused") ?? false,

    async startPolling() {
      document.addEventListener("visibilitychange", () => this.tick());
      addEventListener("online", () => this.tick());
      addEventListener("pageshow", (event) => event.persisted && this.refresh());
      await this.refresh();
    },

    tick() {
      if (!this.paused && !document.hidden) this.refresh();
    },

    /** Reloads the data. Loads run one at a time, so an older answer never replaces a newer one. */
    refresh() {
      lastLoad = lastLoad.catch(reportError).then(async () => {
        clearTimeout(timer);
        try {
          await Promise.all([this.readOutages(), this.load()]);
        } finally {
          this.connect(found);
          this.age = this.readAt ? ago(this.readAt) : "";
          timer = setTimeout(() => this.tick(), EVERY);
        }
      });
      return lastLoad;
    },

    /** Calls `show` with the projection if it has changed. Returns whether it could be read. */
    async read(path, show) {
      const reply = await call("GET", path, null, etags.get(path));
      const isRead = this.heard(reply);
      if (reply.status === 200) {
        etags.set(path, reply.headers.get("ETag"));
        await keepingFocus(() => show(reply.json));
      }
      return isRead;
    },

    /** Notes what a reply says about the connection. Returns whether it holds a projection. */
    heard(reply) {
      const isRead = [200, 201, 304].includes(reply.status);
      const failure = isLost(reply) ? "offline" : (BY_STATUS[reply.status] ?? "offline");
      const isExplained = reply.status === 422 && document.querySelector(".filters .wrong");
      if (!isRead) this.complaint = isExplained ? "It is marked below." : reply.json.detail;
      found = isRead ? "live" : failure;
      if (isRead) this.readAt = new Date(lastServerTime()).toISOString();
      if (reply.headers?.has("Counterfoil-Workers")) this.noteServerStatus(reply.headers);
      return isRead;
    },

    /** Notes the two conditions that hold up every step: no worker, and a restore's pause. */
    noteServerStatus(headers) {
      const isUnattended = headers.get("Counterfoil-Workers") === "0";
      const isRestored = headers.has("Counterfoil-Restored");
      if (isUnattended !== this.isUnattended) announce(isUnattended ? NO_WORKER : A_WORKER);
      if (isRestored !== this.isRestored) announce(isRestored ? RESTORED : RESUMED);
      Object.assign(this, { isUnattended, isRestored });
    },

    connect(connection) {
      if (connection === this.connection) return;
      if (connection in CONNECTION_PROBLEMS) announce(CONNECTION_PROBLEMS[connection][0]);
      else if (this.connection !== "loading") announce("The page is up to date again.");
      this.connection = connection;
    },

    connectionProblem() {
      const [heading, text] = CONNECTION_PROBLEMS[this.connection] ?? [];
      if (this.connection === "offline" && this.paused) return { heading, text: "Try Refresh." };
      return heading ? { heading, text: text || this.complaint } : null;
    },

    togglePause() {
      this.paused = !this.paused;
      storage.write("paused", this.paused);
      this.tick();
    },

    async refreshNow() {
      await this.refresh();
      announce(this.connectionProblem()?.heading ?? "The page is up to date.");
    },
  };
}
