// oidc-provider on loopback. Its argument is JSON: {module, redirects, accounts, audience}.
import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const { module, redirects, accounts, audience } = JSON.parse(process.argv[2]);
const { default: Provider } = await import(module);
const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
// Another site than the service's, as a real provider is.
const issuer = `http://localhost:${server.address().port}`;
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;

const grant_types = ["authorization_code", "refresh_token"];
const provider = new Provider(issuer, {
  clients: [
    { client_id: "console", client_secret: "s3:cr+et", redirect_uris: redirects, grant_types },
    { client_id: "public", token_endpoint_auth_method: "none", redirect_uris: redirects },
    {
      client_id: "bot",
      client_secret: "bot-secret",
      grant_types: ["client_credentials"],
      response_types: [],
    },
  ],
  jwks: { keys: [key.export({ format: "jwk" })] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  conformIdTokenClaims: false,
  findAccount: (_, sub) =>
    accounts[sub] ? { accountId: sub, claims: () => ({ sub, ...accounts[sub] }) } : undefined,
  issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
  rotateRefreshToken: true,
  features: {
    devInteractions: { enabled: false }, // Its pages fetch a font from the internet.
    clientCredentials: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: () => ({ scope: "gate", audience, accessTokenFormat: "jwt" }),
    },
  },
});

const FORM = `<!doctype html><link rel="icon" href="data:,"><form method="post">
  <label>Account <input name="account"></label><button>Log in</button></form>`;

async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") return response.setHeader("Content-Type", "text/html").end(FORM);
  const accountId = new URLSearchParams(await text(request)).get("account");
  if (!accounts[accountId]) {
    const refusal = { error: "access_denied", error_description: "no such account" };
    return provider.interactionFinished(request, response, refusal);
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

const handle = provider.callback();
server.on("request", async (request, response) => {
  if (request.url === "/accounts") {
    Object.assign(accounts, JSON.parse(await text(request)));
    return response.end();
  }
  return (request.url.startsWith("/interaction/") ? interact : handle)(request, response);
});
process.stdin.on("end", () => process.exit()).resume();
console.log(`issuer ${issuer}`);
