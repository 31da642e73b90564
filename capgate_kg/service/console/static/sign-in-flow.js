// The round trip to the company's provider, and where tokens are kept.
// There is no cookie, so no other site can make a request in anybody's name.

import { Api } from "./api.js";

const TOKEN = "capgate-kg.token";
const FLOW = "capgate-kg.flow";
const SIGNED_OUT = "capgate-kg.signed-out";
const anybody = new Api("none");

export const tabs = new BroadcastChannel("capgate-kg");

/** A pasted token may last for months, so it stays in open tabs. A sign-in's ends within hours. */
export const kept = {
  get pasted() {
    return sessionStorage.getItem(TOKEN);
  },
  get token() {
    return this.pasted ?? localStorage.getItem(TOKEN);
  },
  paste(token) {
    sessionStorage.setItem(TOKEN, token);
  },
  forget(token) {
    for (const storage of [sessionStorage, localStorage]) {
      if (storage.getItem(TOKEN) === token) storage.removeItem(TOKEN);
    }
  },
  async signOut(token) {
    const isPasted = this.pasted === token;
    this.forget(token);
    if (isPasted) return;
    localStorage.setItem(SIGNED_OUT, "true");
    await new Api(token).post("/v1/sign-out");
  },
};

export const company = {
  /** Null if the service has no provider. */
  async issuer() {
    return (await anybody.get("/v1/sign-in")).issuer;
  },
  async signIn() {
    // The provider still remembers whoever signed out here, and must not let the next person in.
    const afresh = localStorage.getItem(SIGNED_OUT) !== null;
    const { url, state, verifier } = await anybody.post(`/v1/sign-in/begin?afresh=${afresh}`);
    sessionStorage.setItem(FLOW, JSON.stringify({ state, verifier, page: location.hash }));
    location.assign(url);
  },
};

/** The new token, if the provider has just sent the browser back. */
export async function backFromProvider() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("state")) return null;
  const flow = JSON.parse(sessionStorage.getItem(FLOW));
  sessionStorage.removeItem(FLOW);
  history.replaceState(null, "", `/${flow?.page ?? ""}`);
  if (flow?.state !== answer.get("state")) {
    if (kept.token) return null;
    throw new Error("that sign-in was not begun in this tab: sign in again");
  }
  if (answer.has("error")) {
    const cause = answer.get("error_description") ?? answer.get("error");
    throw new Error(`the provider refused the sign-in: ${cause}`);
  }
  const proof = JSON.stringify({ code: answer.get("code"), verifier: flow.verifier });
  const { token } = await anybody.post("/v1/sign-in/finish", proof);
  localStorage.setItem(TOKEN, token);
  localStorage.removeItem(SIGNED_OUT);
  tabs.postMessage({ offered: token });
  return token;
}
