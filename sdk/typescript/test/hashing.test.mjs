import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { canonical, payloadSha256 } from "tracebaton";

const { vectors } = JSON.parse(readFileSync(new URL("../../../fixtures/hash-vectors.json", import.meta.url)));

test("the vectors", () => {
  for (const { name, json, jcs } of vectors.filter((vector) => vector.jcs)) {
    assert.equal(payloadSha256(JSON.parse(json)), jcs.sha256, name);
  }
});

test("a bigint keeps every digit", () => {
  assert.equal(canonical([2n ** 53n, 2n ** 53n + 1n]), "[9007199254740992,9007199254740993]");
});

test("ordinary objects hash as the JSON that stands for them", () => {
  class Income {
    amount = 96000;
    missing = undefined;
  }
  const payload = {
    at: new Date(0),
    income: new Income(),
    list: [undefined, () => {}],
    scan: new Uint8Array([0, 255]),
    tags: new Set(["b", "a"]),
    years: new Map([[9, true]]).set(10, null),
  };
  const expected = `{"at":"1970-01-01T00:00:00.000Z","income":{"amount":96000},"list":[null,null],"scan":"AP8=","tags":["a","b"],"years":{"10":null,"9":true}}`;
  assert.equal(canonical(payload), expected);
  assert.equal(
    canonical(JSON.parse('{"toJSON":1,"constructor":2,"__proto__":3}')),
    '{"__proto__":3,"constructor":2,"toJSON":1}',
  );
});

test("what has no JSON form is named", () => {
  const cycle = [];
  cycle.push(cycle);
  assert.throws(() => payloadSha256(cycle), /contains itself/);
  assert.throws(() => payloadSha256({ n: NaN }), /NaN is not a JSON number/);
  assert.throws(() => payloadSha256(undefined), /no JSON form/);
});
