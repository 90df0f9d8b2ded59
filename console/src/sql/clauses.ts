/** The conditions, computations and aggregates that can be chosen by clicking, and their SQL. */

import { type Kind, kindOf, literal, memberType, quoteText, Unfinished } from "./quote";

/** Something that a clause can be about: a column of the input or of a lookup, or a computed one. */
export interface Field {
  id: string;
  name: string;
  label: string;
  kind: Kind;
  /** Known for a column, and for a member of one. */
  type?: string;
  sql: string;
}

interface Choice {
  label: string;
  /** The kinds of field that it suits; all, if absent. */
  kinds?: Kind[];
}

export function choicesFor<K extends string>(table: Record<K, Choice>, kind: Kind): [K, string][] {
  return (Object.entries(table) as [K, Choice][])
    .filter(([, choice]) => choice.kinds?.includes(kind) ?? true)
    .map(([id, choice]) => [id, choice.label]);
}

export function fieldOf(fields: Field[], id: string): Field {
  const field = fields.find((each) => each.id === id);
  if (!field) throw new Unfinished("Choose a column.");
  return field;
}

/** Without the brackets around arithmetic, for where nothing can bind to a part of it. */
export const alone = ({ sql }: Field): string => (sql.startsWith("(") ? sql.slice(1, -1) : sql);

const table =
  <V>() =>
  <K extends string>(entries: Record<K, V>) =>
    entries;

const TIMES: Kind[] = ["date", "timestamp"];
const ORDERED: Kind[] = ["number", "text", "other", ...TIMES];

interface Operator extends Choice {
  bare?: boolean;
  sql(field: Field, value: string): string;
}

const comparison = (label: string, sign: string): Operator => ({
  label,
  kinds: ORDERED,
  sql: (field, value) => `${field.sql} ${sign} ${literal(value, field.kind)}`,
});
const search = (label: string, name: string): Operator => ({
  label,
  kinds: ["text"],
  sql: (field, value) => `${name}(${field.sql}, ${quoteText(value)})`,
});
const state = (label: string, words: string, kinds?: Kind[]): Operator => ({
  label,
  kinds,
  bare: true,
  sql: (field) => `${field.sql} ${words}`,
});

export const OPERATORS = table<Operator>()({
  true: state("is true", "IS TRUE", ["boolean"]),
  false: state("is false", "IS FALSE", ["boolean"]),
  equal: comparison("is", "="),
  // Unlike <>, this keeps the rows with NULL, as "is not" suggests.
  differs: comparison("is not", "IS DISTINCT FROM"),
  above: comparison(">", ">"),
  from: comparison("≥", ">="),
  below: comparison("<", "<"),
  upTo: comparison("≤", "<="),
  among: {
    label: "is one of",
    kinds: ORDERED,
    sql(field, value) {
      const items = value.split(",").map((item) => literal(item.trim(), field.kind));
      return `${field.sql} IN (${items.join(", ")})`;
    },
  },
  contains: search("contains", "contains"),
  starts: search("starts with", "starts_with"),
  null: state("is NULL", "IS NULL"),
  known: state("is not NULL", "IS NOT NULL"),
  empty: state("is empty text", "= ''", ["text"]),
});

export interface Condition {
  field: string;
  operator: keyof typeof OPERATORS;
  value: string;
}

export function conditionSql(condition: Condition, fields: Field[]): string {
  const field = fieldOf(fields, condition.field);
  const operator = OPERATORS[condition.operator];
  if (!operator.bare && condition.value === "") throw new Unfinished("Enter a value.");
  return operator.sql(field, condition.value);
}

interface Operation extends Choice {
  /** The result's kind; that of the field, if absent. */
  gives?: Kind;
  /** A second input: a field of the same kind or a value, or else the name of a member. */
  operand?: "alike" | "member";
  sql(field: string, operand: string): string;
}

const arithmetic = (label: string, sign: string): Operation => ({
  label,
  kinds: ["number"],
  operand: "alike",
  sql: (field, operand) => `(${field} ${sign} ${operand})`,
});
const call = (label: string, name: string, gives?: Kind): Operation => ({
  label,
  kinds: ["text"],
  gives,
  sql: (field) => `${name}(${field})`,
});
const period = (unit: string): Operation => ({
  label: `its ${unit}`,
  kinds: TIMES,
  gives: "date",
  sql: (field) => `CAST(date_trunc('${unit}', ${field}) AS DATE)`,
});

export const OPERATIONS = table<Operation>()({
  times: arithmetic("×", "*"),
  plus: arithmetic("+", "+"),
  minus: arithmetic("−", "-"),
  over: arithmetic("÷", "/"),
  upper: call("in upper case", "upper"),
  lower: call("in lower case", "lower"),
  trim: call("trimmed", "trim"),
  length: call("its length", "length", "number"),
  append: {
    label: "followed by",
    kinds: ["text"],
    operand: "alike",
    sql: (field, operand) => `concat(${field}, ${operand})`,
  },
  day: period("day"),
  week: period("week"),
  month: period("month"),
  year: period("year"),
  member: {
    label: "its member",
    kinds: ["other"],
    operand: "member",
    sql: (field, operand) => `struct_extract(${field}, ${operand})`,
  },
  fallback: {
    label: "or, if NULL,",
    kinds: ["number", "text", ...TIMES],
    operand: "alike",
    sql: (field, operand) => `coalesce(${field}, ${operand})`,
  },
  text: { label: "as text", gives: "text", sql: (field) => `CAST(${field} AS VARCHAR)` },
});

export interface Computation {
  id: string;
  name: string;
  field: string;
  operation: keyof typeof OPERATIONS;
  /** The operand is this field, or else `value`. */
  other: string;
  value: string;
}

export function computedField(computation: Computation, fields: Field[]): Field {
  const { id, name, other, value } = computation;
  const field = fieldOf(fields, computation.field);
  const operation = OPERATIONS[computation.operation];
  let operand = "";
  let type: string | undefined;
  if (operation.operand === "member") {
    operand = literal(value, "other");
    type = memberType(field.type ?? "", value.trim());
  }
  if (operation.operand === "alike")
    operand = other ? fieldOf(fields, other).sql : literal(value, field.kind);
  if (name === "") throw new Unfinished("Name the new column.");
  const kind = type ? kindOf(type) : (operation.gives ?? field.kind);
  return { id, name, label: name, kind, type, sql: operation.sql(field.sql, operand) };
}

interface Summary extends Choice {
  /** How many fields it takes. */
  takes: 0 | 1 | 2;
  prefix: string;
  sql(field: string, by: string): string;
}

const summary = (label: string, name: string, kinds?: Kind[]): Summary => ({
  label,
  kinds,
  takes: 1,
  prefix: name,
  sql: (field) => `${name}(${field})`,
});

export const SUMMARIES = table<Summary>()({
  rows: { label: "Count of rows", takes: 0, prefix: "row_count", sql: () => "count(*)" },
  sum: summary("Sum of", "sum", ["number"]),
  avg: summary("Average of", "avg", ["number"]),
  min: summary("Least", "min"),
  max: summary("Greatest", "max"),
  count: summary("Count of", "count"),
  distinct: {
    label: "Distinct count of",
    takes: 1,
    prefix: "distinct",
    sql: (field) => `count(DISTINCT ${field})`,
  },
  latest: {
    label: "Latest",
    takes: 2,
    prefix: "latest",
    sql: (field, by) => `arg_max_null(${field}, ${by})`,
  },
});

export interface Aggregate {
  id: string;
  summary: keyof typeof SUMMARIES;
  field: string;
  by: string;
  /** Empty for the default. */
  name: string;
}

export function defaultName(aggregate: Aggregate, fields: Field[]): string {
  const { takes, prefix } = SUMMARIES[aggregate.summary];
  const field = fields.find((each) => each.id === aggregate.field);
  return takes && field ? `${prefix}_${field.name}` : prefix;
}

export function aggregateSql(aggregate: Aggregate, fields: Field[]): string {
  const { takes, sql } = SUMMARIES[aggregate.summary];
  const [field = "", by = ""] = [aggregate.field, aggregate.by]
    .slice(0, takes)
    .map((id) => alone(fieldOf(fields, id)));
  return sql(field, by);
}
