// Signing in and out, in every tab at once.

import { Api } from "./api.js";
import { fill } from "./dom.js";
import { shell } from "./shell.js";
import { signInPage } from "./sign-in.js";
import { backFromProvider, company, kept, tabs } from "./sign-in-flow.js";

const app = document.getElementById("app");
/** `{api, token}`, while somebody is signed in. */
let current;

function leave(message) {
  current?.api.close();
  current = undefined;
  showSignIn(message);
}

function showSignIn(message) {
  window.onhashchange = null;
  document.title = "Sign in · capgate-kg";
  fill(document.getElementById("announcer"), null);
  fill(app, signInPage(signInPasted, company, message)).querySelector("input").focus();
}

async function signInPasted(token) {
  await signIn(token);
  kept.paste(token);
}

async function signIn(token) {
  const api = new Api(token);
  const me = await api.get("/v1/me");
  if (me.kind !== "human") {
    throw new Error(`this token is for the ${me.kind} ${me.name}, and the console takes a human's`);
  }
  current?.api.close();
  current = { api, token };
  api.onRefused = (why) => {
    kept.forget(token);
    leave(`you were signed out: ${why}`);
  };
  const { element, route } = shell(api, me, () => signOut(token));
  fill(app, element);
  window.onhashchange = route;
  route();
}

async function signOut(token) {
  const ending = kept.signOut(token);
  tabs.postMessage({ ended: token });
  leave();
  await ending.catch((error) => {
    const words = "this browser is signed out, but the sign-in could not be revoked";
    if (error.status !== 401 && !current) showSignIn(`${words}: ${error.message}`);
  });
}

async function resume(token) {
  try {
    await signIn(token);
  } catch (error) {
    // An outage says nothing against the token, so it is kept for the next reload.
    const isOutage = error.status === 0 || error.status >= 500;
    if (!isOutage) kept.forget(token);
    leave(isOutage ? `${error.message}. Reload to try again.` : `you were signed out: ${error.message}`);
  }
}

tabs.onmessage = ({ data: { asks, offered, pasted, ended } }) => {
  if (asks && current && kept.pasted) tabs.postMessage({ offered: kept.pasted, pasted: true });
  if (offered && !current && !(pasted && kept.pasted)) {
    if (pasted) kept.paste(offered);
    resume(offered);
  }
  if (ended) kept.forget(ended);
  if (ended && ended === current?.token) leave();
};

try {
  const token = (await backFromProvider()) ?? kept.token;
  if (token) await resume(token);
  else {
    showSignIn();
    tabs.postMessage({ asks: true });
  }
} catch (error) {
  showSignIn(error.message);
}
