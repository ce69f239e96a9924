// A real OpenID provider. It prints its address, then reads its settings as one line of JSON.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import process from "node:process";
import { createInterface } from "node:readline";

import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
process.stdout.write(`${issuer}\n`);

const [line] = await once(createInterface({ input: process.stdin }), "line");
const { users, ...settings } = JSON.parse(line);
const pairs = [
  generateKeyPairSync("rsa", { modulusLength: 2048 }),
  generateKeyPairSync("ec", { namedCurve: "P-256" }),
];
const provider = new Provider(issuer, {
  jwks: { keys: pairs.map((pair) => pair.privateKey.export({ format: "jwk" })) },
  claims: { email: ["email", "email_verified"], profile: ["groups", "realm"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...users[sub] }) }),
  // An agent's token is a JWT for whichever audience it asks for.
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, audience, { clientId }) => ({
        scope: "pay read",
        audience,
        accessTokenFormat: "jwt",
        accessTokenTTL: clientId === "brief" ? 1 : 600,
      }),
    },
  },
  ...settings,
});
server.on("request", provider.callback());
process.stdout.write("ready\n");
