// The frame around the pages, and which page the address names.

import { auditPage } from "./audit.js";
import { budgetsPage } from "./budgets.js";
import { fill, h, link } from "./dom.js";
import { graphPage } from "./graph.js";
import { inboxPage } from "./inbox.js";
import { button, problem } from "./parts.js";
import { brand } from "./sign-in.js";
import { tryPage } from "./try.js";

export function shell(api, me, signOut) {
  const count = h("span.count");
  let current,
    waiting = 0;

  // Pages are hidden and never rebuilt, so what was typed on one survives a look at another.
  const pages = [
    { name: "inbox", label: "Inbox", ...inboxPage(api, showCount) },
    { name: "graph", label: "Graph", ...graphPage(api) },
    { name: "try", label: "Try", ...tryPage(api) },
    { name: "budgets", label: "Budgets", ...budgetsPage(api) },
    { name: "audit", label: "Audit", ...auditPage(api) },
  ];
  for (const page of pages) page.tab = h("a", { href: link(page.name) }, page.label);
  pages[0].tab.append(count);
  const warning = h("div.warning");

  function showCount(number) {
    waiting = number;
    fill(count, number > 0 && [number > 99 ? "99+" : number, h("span.unseen", " for you")]);
    document.title = `${number ? `(${number}) ` : ""}${current.label} · capgate-kg`;
  }

  function warn({ reload_error: error }) {
    const words = "the policy could not be reloaded, so the last good one is still in force";
    fill(warning, error && problem(`${words}: ${error.replace(/\s*\n\s*/g, " ")}`));
  }

  function focusPage() {
    current.element.querySelector("h1").focus({ preventScroll: true });
  }

  function route() {
    const [, name, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
    const previous = current;
    current = pages.find((page) => page.name === name) ?? pages[0];
    for (const page of pages) {
      page.element.hidden = page !== current;
      page.tab.ariaCurrent = page === current ? "page" : null;
    }
    showCount(waiting);
    current.show?.(Object.fromEntries(new URLSearchParams(query)));
    if (current === previous) return;
    scrollTo(0, 0);
    focusPage();
    if (previous) api.get("/v1/me").then(warn, () => {}); // The page reports an outage itself.
  }

  warn(me);
  const element = [
    button("Skip to content", focusPage, ".skip"),
    h(
      "header.bar",
      brand(),
      h(
        "nav",
        { "aria-label": "Pages" },
        pages.map((page) => page.tab),
      ),
      h(
        "div.me",
        h("span.who", h("strong", me.name), " ", h("span.muted", me.level)),
        button("Sign out", signOut, ".quiet"),
      ),
    ),
    h(
      "main",
      warning,
      pages.map((page) => page.element),
    ),
  ];
  return { element, route };
}
