// Names from the policy, offered under a field as somebody types.

import { fill, h, newId } from "./dom.js";
import { debounced } from "./parts.js";

const named =
  (...kinds) =>
  ({ nodes }) =>
    nodes.filter(({ kind }) => kinds.includes(kind)).map(({ name }) => name);

export const PRINCIPALS = named("agent", "human");
export const HUMANS = named("human");
export const TOOLS = ({ tools }) => tools.filter((name) => !name.includes("*"));

/** Gives the list, which must be put in the page. It is read afresh, so it follows the policy. */
export function suggestions(api, control, namesIn) {
  const list = h("datalist", { id: newId() });
  let turn = 0;
  async function offer() {
    const mine = ++turn;
    try {
      const names = await namesIn(
        await api.get("/v1/graph", { search: control.value, limit: 200 }),
      );
      if (mine === turn)
        fill(
          list,
          [...new Set(names)].map((value) => h("option", { value })),
        );
    } catch {
      // The form works without suggestions, and reports an outage when it is sent.
    }
  }
  control.setAttribute("list", list.id);
  control.addEventListener("focus", offer);
  control.addEventListener("input", debounced(offer));
  return list;
}
