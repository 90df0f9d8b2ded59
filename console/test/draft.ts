// biome-ignore-all lint/suspicious/noTemplateCurlyInString: a pipeline's variables look like that
import assert from "node:assert/strict";
import { test } from "node:test";
import { UNSHAPED } from "../src/sql/query";
import { Unfinished } from "../src/sql/quote";
import {
  BLANK,
  type Draft,
  pipelineSettings,
  sourceSettings,
  type Target,
} from "../src/wizard/draft";

const SAMPLE: NonNullable<Draft["sample"]> = {
  id: "1",
  readBy: "",
  columns: [
    { name: "id", type: "BIGINT" },
    { name: "Op", type: "VARCHAR" },
  ],
  rows: [],
  more: false,
  notices: [],
  format: "csv",
  envelope: "none",
  mode: "upsert",
  key: ["id"],
  records: 0,
};

function settings(path: string, target: Partial<Target>, more: Partial<Draft> = {}) {
  const draft: Draft = {
    ...BLANK,
    kind: "folder",
    answers: { folder: { path } },
    sample: SAMPLE,
    ...more,
  };
  return pipelineSettings({ ...draft, target: { ...BLANK.target, history: false, ...target } });
}

test("a password is a variable's name, and a user's name is escaped", () => {
  const database = { host: "db:5432", database: "shop", user: "a@b:c", password: "PW", table: "t" };
  assert.deepEqual(sourceSettings({ ...BLANK, kind: "database", answers: { database } }), {
    source: "postgresql://a%40b%3Ac:${PW}@db:5432/shop",
    "source-table": "t",
  });
});

test("answers to questions that are no longer asked are left out", () => {
  const kafka = { brokers: "a:1, b:2", topic: "t", user: "me", password: "PW" };
  const made = (protocol: string) =>
    sourceSettings({ ...BLANK, kind: "kafka", answers: { kafka: { ...kafka, protocol } } });
  assert.deepEqual(made(""), { source: "kafka://a:1,b:2/t" });
  assert.deepEqual(made("SASL_SSL").property, [
    "security.protocol=SASL_SSL",
    "sasl.mechanism=PLAIN",
    "sasl.username=me",
    "sasl.password=${PW}",
  ]);
});

test("the mode follows from what the source holds", () => {
  assert.deepEqual(settings("in", {}), {
    mode: "snapshot",
    source: "in",
    files: "newest",
    key: ["id"],
  });
  assert.deepEqual(settings("a.csv", { key: [] }), {
    mode: "snapshot",
    source: "a.csv",
    "no-key": true,
  });
  assert.equal(settings("in", { holds: "changes" }).mode, "stream");
  assert.equal(settings("in/*.csv", { holds: "changes" }).mode, "upsert");
  assert.throws(() => settings("in", { holds: "window" }), Unfinished);
});

test("a guessed key does not make grouped events replace one another", () => {
  const shape = { ...UNSHAPED, groups: ["input.Op"] };
  assert.equal(settings("in", { holds: "changes" }, { shape }).key, undefined);
  const sample = { ...SAMPLE, envelope: "debezium" };
  assert.deepEqual(settings("in", { holds: "changes" }, { shape, sample }).key, ["id"]);
});

test("a value that looks like a variable stays a value", () => {
  const deleteRule = { field: "input.Op", operator: "equal", value: "${HOME}" } as const;
  assert.equal(settings("in", { deleteRule })["delete-when"], `"Op" = '$\${HOME}'`);
  assert.equal(sourceSettings({ ...BLANK, reading: { null: "${none}" } }).null, "$${none}");
});

test("partitions and the catalog", () => {
  const made = settings("in", {
    partitioning: "columns",
    partitions: [
      { column: "auto", transform: "value" },
      { column: "a,b", transform: "bucket" },
    ],
    catalog: "hive",
    catalogAddress: "metastore:9083",
    namespace: "shop",
  });
  assert.equal(made["partition-by"], '"auto", bucket(16, "a,b")');
  assert.deepEqual(made.publish, { catalog: "thrift://metastore:9083", namespace: "shop" });
});
