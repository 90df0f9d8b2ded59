import assert from "node:assert/strict";
import { test } from "node:test";
import { api } from "../src/api/client";

function answerWith(body: string, status: number): void {
  const fetch = async () => new Response(body, { status });
  for (const [name, value] of Object.entries({ fetch, localStorage: { getItem: () => "" } }))
    Object.defineProperty(globalThis, name, { value, configurable: true });
}

test("a failure that is not the server's own is still a failure", async () => {
  for (const body of ["", '{"message":"Bad gateway"}', "<html>"]) {
    answerWith(body, 502);
    await assert.rejects(api.control("orders", "pause"), /HTTP 502/);
  }
});

test("the server's own failure keeps its words", async () => {
  answerWith('{"error":{"code":"conflict","message":"It is paused."}}', 200);
  await assert.rejects(api.control("orders", "run"), /It is paused/);
});
