// The frame around the pages, which page the address names, and which policy is in force.

import { auditPage } from "./audit.js";
import { budgetsPage } from "./budgets.js";
import { fill, h, link } from "./dom.js";
import { graphPage } from "./graph.js";
import { inboxPage } from "./inbox.js";
import { button } from "./parts.js";
import { peoplePage } from "./people.js";
import { PolicyInForce } from "./policy.js";
import { brand } from "./sign-in.js";
import { tryPage } from "./try.js";

export function shell(api, me, signOut) {
  const count = h("span.count");
  const level = h("span.muted", me.level);
  const scrolls = new Map();
  let current,
    place,
    waiting = 0;
  const policy = new PolicyInForce(api, me, (latest, isNew) => {
    fill(level, latest.level);
    if (isNew) current.onPolicy?.();
    current.onTick?.();
  });

  // Pages are hidden and never rebuilt, so what was typed on one survives a look at another.
  const pages = [
    { name: "inbox", label: "Inbox", ...inboxPage(api, me, showCount) },
    { name: "people", label: "People", ...peoplePage(api) },
    { name: "graph", label: "Graph", ...graphPage(api, policy) },
    { name: "try", label: "Try", ...tryPage(api, policy) },
    { name: "budgets", label: "Budgets", ...budgetsPage(api) },
    { name: "audit", label: "Audit", ...auditPage(api) },
  ];
  for (const page of pages) page.tab = h("a", { href: link(page.name) }, page.label);
  pages[0].tab.append(count);

  function showCount(number) {
    waiting = number;
    fill(count, number > 0 && [number > 99 ? "99+" : number, h("span.unseen", " for you")]);
    document.title = `${number ? `(${number}) ` : ""}${current.label} · capgate-kg`;
  }

  function focusPage() {
    current.element.querySelector("h1").focus({ preventScroll: true });
  }

  function route(event) {
    const [, name, id, query] = location.hash.match(/^#\/(\w+)\/?([^?]*)\??(.*)/) ?? [];
    const before = place;
    scrolls.set(before, scrollY);
    // A tab leads back to its page as the reader left it.
    if (event && before === `${current.name}/`)
      current.tab.href = new URL(event.oldURL).hash || link(current.name);
    current = pages.find((page) => page.name === name) ?? pages[0];
    place = `${current.name}/${id ?? ""}`;
    if (!id) current.tab.href = link(current.name);
    for (const page of pages) {
      page.element.hidden = page !== current;
      page.tab.ariaCurrent = page === current ? "page" : null;
    }
    showCount(waiting);
    current.show(Object.fromEntries(new URLSearchParams(query)), id);
    if (place === before) return;
    scrollTo(0, scrolls.get(place) ?? 0);
    focusPage();
  }

  history.scrollRestoration = "manual";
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
        h("span.who", h("strong", me.name), " ", level),
        button("Sign out", signOut, ".quiet"),
      ),
    ),
    h(
      "main",
      policy.label,
      pages.map((page) => page.element),
    ),
    policy.warning,
  ];
  return { element, route };
}
