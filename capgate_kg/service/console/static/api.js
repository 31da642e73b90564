// Calls to the JSON API, with one person's token.

import { queryOf } from "./dom.js";

const TIMEOUT_MS = 60_000;

export class ApiError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export class Api {
  #token;
  #closing = new AbortController();
  /** Called with the service's words if it refuses the token. */
  onRefused = () => {};

  constructor(token) {
    this.#token = token;
  }

  get closed() {
    return this.#closing.signal.aborted;
  }

  close() {
    this.#closing.abort();
  }

  get(path, parameters = {}) {
    return this.#send(`${path}?${queryOf(parameters)}`, {});
  }

  /** `body` is JSON text, so that the caller decides how each number is spelt. */
  post(path, body) {
    return this.#send(path, { method: "POST", body });
  }

  /** The answer as a `Blob`. A long log can take as long as it needs. */
  file(path, parameters) {
    return this.#send(`${path}?${queryOf(parameters)}`, {}, true);
  }

  async #send(url, options, isFile = false) {
    const headers = { Authorization: `Bearer ${this.#token}`, "Content-Type": "application/json" };
    const limits = isFile ? [] : [AbortSignal.timeout(TIMEOUT_MS)];
    const signal = AbortSignal.any([this.#closing.signal, ...limits]);
    let response, answer;
    try {
      response = await fetch(url, { ...options, headers, signal, credentials: "omit" });
      answer = await (isFile && response.ok ? response.blob() : response.json());
    } catch {
      const words = response
        ? `gave no usable answer (HTTP ${response.status})`
        : "cannot be reached";
      throw new ApiError(0, `the service ${words}`);
    }
    if (response.ok) return answer;
    if (response.status === 401 && !this.closed) this.onRefused(answer.error);
    throw new ApiError(response.status, answer.error ?? `HTTP ${response.status}`);
  }
}
