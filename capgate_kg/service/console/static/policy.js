// Which policy is in force, and whether the files on disk have failed to replace it.

import { fill, h, pause } from "./dom.js";
import { shortDigest } from "./format.js";
import { problem } from "./parts.js";

const EVERY_MS = 2000;

export class PolicyInForce {
  #api;
  #onTick;
  #turn = 0;
  label = h("p.in-force.hint");
  warning = h("div.warning");

  /** `onTick` is given each answer of /v1/me, and whether the policy or its state has changed. */
  constructor(api, me, onTick) {
    this.#api = api;
    this.#onTick = onTick;
    this.#take(me);
    this.#follow();
  }

  /** A page has had an answer from this policy, which may be newer than the one known here. */
  saw(digest) {
    if (digest !== this.digest) this.#check();
  }

  async #follow() {
    while (!this.#api.closed) {
      await pause(EVERY_MS);
      if (!document.hidden) await this.#check();
    }
  }

  async #check() {
    const turn = ++this.#turn;
    const me = await this.#api.get("/v1/me").catch(() => null);
    if (turn !== this.#turn) return;
    const words = me ? ["Policy ", " is in force"] : ["Offline. Policy ", " was in force"];
    if (me) this.#onTick(me, this.#take(me));
    this.#name(...words);
  }

  #take({ policy, reload_error: error }) {
    if (policy === this.digest && error === this.error) return false;
    [this.digest, this.error] = [policy, error];
    this.#name("Policy ", " is in force");
    const words = "the policy could not be reloaded, so the last good one is still in force";
    fill(this.warning, error && problem(`${words}: ${error.replace(/\s*\n\s*/g, " ")}`));
    return true;
  }

  #name(before, after) {
    const short = shortDigest(this.digest);
    if (this.label.textContent !== before + short + after)
      fill(this.label, [before, h("code", { title: this.digest }, short), after]);
  }
}
