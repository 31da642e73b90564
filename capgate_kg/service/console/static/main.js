// Signing in and out. The token lives in sessionStorage, so it goes when the tab does.

import { Api } from "./api.js";
import { fill } from "./dom.js";
import { shell } from "./shell.js";
import { signInPage } from "./sign-in.js";

const KEY = "capgate-kg.token";
const app = document.getElementById("app");

function signOut(message) {
  sessionStorage.removeItem(KEY);
  showSignIn(message);
}

function showSignIn(message) {
  window.onhashchange = null;
  document.title = "Sign in · capgate-kg";
  fill(document.getElementById("announcer"), null);
  fill(app, signInPage(signIn, message)).querySelector("input").focus();
}

async function signIn(token) {
  const api = new Api(token);
  const me = await api.get("/v1/me");
  if (me.kind !== "human") {
    throw new Error(`this token is for the ${me.kind} ${me.name}, and the console takes a human's`);
  }
  sessionStorage.setItem(KEY, token);
  const leave = (message) => {
    api.close();
    signOut(message);
  };
  api.onRefused = (why) => leave(`you were signed out: ${why}`);
  const { element, route } = shell(api, me, () => leave());
  fill(app, element);
  window.onhashchange = route;
  route();
}

const kept = sessionStorage.getItem(KEY);
try {
  if (kept) await signIn(kept);
  else showSignIn();
} catch (error) {
  // An outage says nothing against the token, so it is kept for the next reload.
  if (error.status === 0 || error.status >= 500)
    showSignIn(`${error.message}. Reload to try again.`);
  else signOut(`you were signed out: ${error.message}`);
}
