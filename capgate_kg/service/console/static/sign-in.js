import { fill, h } from "./dom.js";
import { button, field, form, input, problem } from "./parts.js";

export function brand() {
  return h(
    "span.brand",
    h("img", { src: "/console/icon.svg", alt: "", width: 26, height: 26 }),
    "capgate-kg",
  );
}

export function signInPage(signIn, company, message) {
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

  const provider = h("div.stack");
  const toProvider = () => company.signIn().catch((error) => fill(trouble, problem(error.message)));
  const lasts = h("p.hint", "A token stays in this browser until you sign out or close its tabs.");
  company.issuer().then(
    (issuer) => {
      if (!issuer) return;
      const start = button("Continue with company account", toProvider, ".primary");
      fill(provider, [start, h("p.hint", `You will be sent to ${new URL(issuer).host}.`)]);
      enter.classList.remove("primary");
      if (!token.value) start.focus();
    },
    () => {}, // Signing in with a token reports the outage.
  );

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
      provider,
      field("Your token", token, hint),
      enter,
    ),
    lasts,
  );
}
