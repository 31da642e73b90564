import { fill, h } from "./dom.js";
import { field, form, input, problem } from "./parts.js";

export function brand() {
  return h(
    "span.brand",
    h("img", { src: "/console/icon.svg", alt: "", width: 26, height: 26 }),
    "capgate-kg",
  );
}

export function signInPage(signIn, message) {
  const token = input("token", { type: "password", required: true });
  const trouble = h("div", message && problem(message));
  const enter = h("button.primary", "Sign in");

  async function submit() {
    enter.disabled = true;
    try {
      const secret = token.value.trim();
      if (!/^[!-~]+$/.test(secret))
        throw new Error("that is not a token: paste it alone, as it was printed");
      await signIn(secret);
    } catch (error) {
      fill(trouble, problem(error.message));
      token.select();
      token.focus();
    }
    enter.disabled = false;
  }

  const hint = [
    "Whoever runs this service makes one with ",
    h("code", "capgate-kg token create NAME"),
  ];
  return h(
    "main.sign-in",
    brand(),
    form(
      ".card.stack",
      submit,
      h("div", h("h1", "Sign in"), h("p.muted", "Answer held calls, and see who may do what.")),
      trouble,
      field("Your token", token, hint),
      enter,
    ),
    h("p.hint", "The token stays in this tab, until you sign out or close it."),
  );
}
