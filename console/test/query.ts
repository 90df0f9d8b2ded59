import assert from "node:assert/strict";
import { test } from "node:test";
import type { Condition } from "../src/sql/clauses";
import { buildQuery, type Join, type Shape, UNSHAPED } from "../src/sql/query";
import { kindOf, literal, memberType, quoteName, Unfinished } from "../src/sql/quote";

const INPUT = [
  { name: "id", type: "BIGINT" },
  { name: "order", type: "VARCHAR" },
  { name: 'Net "€"', type: "DECIMAL(9,2)" },
  { name: "day", type: "DATE" },
];
const [ID, ORDER, NET, DAY] = ["input.id", "input.order", 'input.Net "€"', "input.day"];

const build = (shape: Partial<Shape>) => buildQuery({ ...UNSHAPED, ...shape }, INPUT);
const words = (shape: Partial<Shape>) => build(shape).sql.replace(/\s+/g, " ");
const filter = (field: string, operator: Condition["operator"], value = "", id = "f") => ({
  id,
  field,
  operator,
  value,
});

test("a name is quoted unless it is a plain word", () => {
  const names = ["shop_2", "Shop", "2nd", "a b", "a.b", "select", "null", 'x" FROM y --', "é", ""];
  assert.deepEqual(names.map(quoteName), [
    "shop_2",
    '"Shop"',
    '"2nd"',
    '"a b"',
    '"a.b"',
    '"select"',
    '"null"',
    '"x"" FROM y --"',
    '"é"',
    '""',
  ]);
});

test("text stays text, blanks and all", () => {
  assert.equal(literal(" O'Brien'; -- \\", "text"), "' O''Brien''; -- \\'");
  assert.equal(literal("0042", "text"), "'0042'");
});

test("a number keeps its digits, and nothing else passes for one", () => {
  assert.equal(literal(" 9007199254740993.10 ", "number"), "9007199254740993.10");
  for (const typed of ["", "1e3", "1,5", "0x10", "1 OR true", "--1", "1".repeat(39)])
    assert.throws(() => literal(typed, "number"), Unfinished, typed);
});

test("a date may not have a time, which the cast would cut off", () => {
  assert.equal(literal("2025-03-31", "date"), "DATE '2025-03-31'");
  assert.throws(() => literal("2025-03-31 12:00", "date"), Unfinished);
});

test("a timestamp keeps its offset and its digits, which the cast would drop", () => {
  assert.equal(literal("2025-03-31", "timestamp"), "'2025-03-31'");
  assert.equal(literal("2025-03-31 18:00:00.25", "timestamp"), "'2025-03-31 18:00:00.25'");
  assert.equal(literal("2025-03-31T18:00+02", "timestamp"), "TIMESTAMPTZ '2025-03-31 18:00:00+02'");
  for (const typed of ["2025-03-31 18:00:00.0000001", "2025-03-31 18:00:00 CET", "today"])
    assert.throws(() => literal(typed, "timestamp"), Unfinished, typed);
});

test("a member has its own type, so a number that it is compared with is not rounded", () => {
  const type = 'STRUCT("a, ""b"" (" DATE, inner STRUCT(n DECIMAL(9,2), m DATE), N BIGINT)';
  assert.deepEqual(
    ['a, "b" (', "inner", "n", "m"].map((name) => memberType(type, name)),
    ["DATE", "STRUCT(n DECIMAL(9,2), m DATE)", "BIGINT", undefined],
  );
  const member = { operation: "member", other: "" } as const;
  const computed = [
    { ...member, id: "a", name: "a", field: "input.s", value: "inner" },
    { ...member, id: "b", name: "b", field: "a", value: "n" },
  ];
  const shape = { ...UNSHAPED, computed, filters: [filter("b", "above", "1.505")] };
  assert.match(buildQuery(shape, [{ name: "s", type }]).sql, /'n'\) > 1\.505$/);
});

test("a list of numbers is no number", () => {
  const types = [
    "DECIMAL(38,0)",
    "BIGINT[]",
    "TIMESTAMP WITH TIME ZONE",
    "TIMESTAMP[]",
    "STRUCT(a DATE)",
  ];
  assert.deepEqual(types.map(kindOf), ["number", "other", "timestamp", "other", "other"]);
});

test("untouched rows need no SQL", () => {
  assert.equal(build({}).plain, true);
  assert.equal(build({ filters: [filter(ID, "known")] }).plain, false);
});

test("columns are chosen and renamed", () => {
  assert.equal(
    words({ kept: { [DAY]: false }, renamed: { [NET]: "net", [ID]: "Order ID" } }),
    'SELECT id AS "Order ID", "order", "Net ""€""" AS net FROM input',
  );
});

test("filters compare with values of the column's kind", () => {
  const filters = [
    filter(ORDER, "among", "a, it's"),
    filter(NET, "above", "-1.5"),
    filter(ORDER, "contains", "5%"),
  ];
  const conditions = [`"order" IN ('a', 'it''s')`, '"Net ""€""" > -1.5', `contains("order", '5%')`];
  assert.equal(words({ filters }), `SELECT * FROM input WHERE ${conditions.join(" AND ")}`);
  assert.equal(
    words({ filters, matchAny: true }),
    `SELECT * FROM input WHERE ${conditions.join(" OR ")}`,
  );
});

test("a computed column that takes an input's name is still the one that is used", () => {
  const computed: Shape["computed"] = [
    { id: "a", name: "day", field: DAY, operation: "month", other: "", value: "" },
    { id: "b", name: "less", field: ID, operation: "minus", other: "", value: "-1" },
    { id: "c", name: "twice", field: "b", operation: "times", other: "", value: "2" },
  ];
  const month = "CAST(date_trunc('month', day) AS DATE)";
  assert.equal(
    words({
      computed,
      groups: ["a"],
      aggregates: [{ id: "s", summary: "sum", field: "c", by: "", name: "" }],
    }),
    `SELECT ${month} AS day, sum((id - -1) * 2) AS sum_twice FROM input GROUP BY ${month}`,
  );
});

const SHOPS: Join = {
  id: "j",
  name: "table",
  location: "table.csv",
  columns: [
    { name: "id", type: "BIGINT" },
    { name: "city", type: "VARCHAR" },
  ],
  field: ID,
  column: "id",
  dropUnmatched: false,
};

test("with a lookup, every name says whose it is", () => {
  assert.equal(
    words({ joins: [SHOPS] }),
    'SELECT input.*, "table".city FROM input LEFT JOIN "table" ON input.id = "table".id',
  );
});

test("what is unfinished is reported, and not guessed", () => {
  const problems = (shape: Partial<Shape>) => [...build(shape).problems.keys()];
  assert.deepEqual(
    problems({ filters: [filter(ID, "equal", "seven"), filter("", "null", "", "g")] }),
    ["f", "g"],
  );
  assert.deepEqual(problems({ filters: [filter(ORDER, "equal")] }), ["f"]);
  assert.deepEqual(problems({ renamed: { [DAY]: " ID" } }), [DAY]);
  assert.deepEqual(problems({ joins: [{ ...SHOPS, column: "" }] }), ["j"]);
  assert.deepEqual(problems({ groups: ["j.city"] }), ["j.city"]);
  assert.deepEqual(
    problems({ kept: { [ID]: false, [ORDER]: false, [NET]: false, [DAY]: false } }),
    ["input"],
  );
});
