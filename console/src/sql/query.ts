/** Turns what was clicked into one SELECT. */

import {
  type Aggregate,
  aggregateSql,
  alone,
  type Computation,
  type Condition,
  computedField,
  conditionSql,
  defaultName,
  type Field,
  fieldOf,
} from "./clauses";
import { kindOf, quoteName, Unfinished } from "./quote";

export interface Typed {
  name: string;
  type: string;
}

export interface Join {
  id: string;
  /** What the SQL calls the lookup, and where it is. */
  name: string;
  location: string;
  columns: Typed[];
  /** A field of the input or of an earlier lookup, and the lookup's column that must equal it. */
  field: string;
  column: string;
  dropUnmatched: boolean;
}

export interface Shape {
  /** By field. Without an entry, a field is kept under its own name. */
  kept: Record<string, boolean>;
  renamed: Record<string, string>;
  joins: Join[];
  computed: Computation[];
  filters: (Condition & { id: string })[];
  matchAny: boolean;
  groups: string[];
  aggregates: Aggregate[];
}

export const UNSHAPED: Shape = {
  kept: {},
  renamed: {},
  joins: [],
  computed: [],
  filters: [],
  matchAny: false,
  groups: [],
  aggregates: [],
};

export interface Query {
  /** Without the clauses that have a problem. */
  sql: string;
  /** The rows pass as they are, so the pipeline needs no SQL. */
  plain: boolean;
  /** The columns of the input and the lookups; `fields` adds the computed ones. */
  columns: Field[];
  fields: Field[];
  /** By the id of the clause or field. */
  problems: Map<string, string>;
}

const INPUT = "input";

export const isGrouped = (shape: Shape) => shape.groups.length + shape.aggregates.length > 0;
export const fieldId = (join: Join | null, column: string) => `${join?.id ?? INPUT}.${column}`;

/** Varve matches columns whatever their case and the blanks around them. */
const folded = (name: string) => name.trim().toLowerCase();

export function fieldsOf(columns: Typed[], join: Join | null, qualified: boolean): Field[] {
  const prefix = qualified ? `${quoteName(join?.name ?? INPUT)}.` : "";
  return columns.map(({ name, type }) => ({
    id: fieldId(join, name),
    name,
    label: join ? `${join.name}.${name}` : name,
    kind: kindOf(type),
    type,
    sql: prefix + quoteName(name),
  }));
}

/** A lookup's side of its join repeats a column that is already there, so it starts left out. */
export const isKept = (shape: Shape, field: Field): boolean =>
  shape.kept[field.id] ?? !shape.joins.some((join) => fieldId(join, join.column) === field.id);

/** The results of `make`, without those of the clauses that are unfinished. */
function finished<C extends { id: string }, R>(
  clauses: C[],
  problems: Query["problems"],
  make: (clause: C) => R,
): R[] {
  return clauses.flatMap((clause) => {
    try {
      return [make(clause)];
    } catch (fault) {
      if (!(fault instanceof Unfinished)) throw fault;
      problems.set(clause.id, fault.message);
      return [];
    }
  });
}

function joinAll(shape: Shape, input: Typed[], problems: Query["problems"]) {
  const columns = fieldsOf(input, null, shape.joins.length > 0);
  const clauses = finished(shape.joins, problems, (join) => {
    const own = fieldsOf(join.columns, join, true);
    const [left, right] = [fieldOf(columns, join.field), fieldOf(own, fieldId(join, join.column))];
    columns.push(...own);
    const verb = join.dropUnmatched ? "JOIN" : "LEFT JOIN";
    return `${verb} ${quoteName(join.name)} ON ${left.sql} = ${right.sql}`;
  });
  return { columns, clauses };
}

interface Output {
  id: string;
  sql: string;
  name: string;
  /** The name that it has without AS, if any. */
  own?: string;
}

function outputsOf(shape: Shape, query: Omit<Query, "sql" | "plain">): Output[] {
  const { columns, fields, problems } = query;
  const output = (field: Field): Output => ({
    id: field.id,
    sql: alone(field),
    name: shape.renamed[field.id] || field.name,
    own: columns.includes(field) ? field.name : undefined,
  });
  if (!isGrouped(shape)) return fields.filter((field) => isKept(shape, field)).map(output);
  const groups = shape.groups.map((id) => ({ id }));
  return [
    ...finished(groups, problems, ({ id }) => output(fieldOf(fields, id))),
    ...finished(shape.aggregates, problems, (aggregate) => ({
      id: aggregate.id,
      sql: aggregateSql(aggregate, fields),
      name: aggregate.name || defaultName(aggregate, fields),
    })),
  ];
}

/** While the whole input is kept as it is, `*` lets the table follow its new columns. */
function selectList(shape: Shape, input: Typed[], outputs: Output[]): string[] {
  const item = ({ sql, name, own }: Output) =>
    name === own ? sql : `${sql} AS ${quoteName(name)}`;
  const whole =
    !isGrouped(shape) &&
    input.every(
      ({ name }, i) => outputs[i]?.id === fieldId(null, name) && outputs[i]?.name === name,
    );
  if (!whole) return outputs.map(item);
  return [shape.joins.length ? `${INPUT}.*` : "*", ...outputs.slice(input.length).map(item)];
}

export function buildQuery(shape: Shape, input: Typed[]): Query {
  const problems = new Map<string, string>();
  const { columns, clauses: joins } = joinAll(shape, input, problems);
  const fields = [...columns];
  finished(shape.computed, problems, (each) => fields.push(computedField(each, fields)));

  const taken = new Set<string>();
  const outputs = finished(outputsOf(shape, { columns, fields, problems }), problems, (output) => {
    if (taken.has(folded(output.name)))
      throw new Unfinished(`Another column is called “${output.name}”. Rename one of them.`);
    taken.add(folded(output.name));
    return output;
  });
  if (outputs.length === 0 && problems.size === 0) problems.set(INPUT, "Keep at least one column.");

  const list = outputs.length ? selectList(shape, input, outputs) : ["*"];
  const filters = finished(shape.filters, problems, (filter) => conditionSql(filter, fields));
  const groups = outputs.filter(({ id }) => shape.groups.includes(id)).map(({ sql }) => sql);
  const oneLine = `SELECT ${list.join(", ")}`;
  const lines = [
    oneLine.length <= 72 ? oneLine : `SELECT\n  ${list.join(",\n  ")}`,
    `FROM ${INPUT}`,
    ...joins,
  ];
  if (filters.length) lines.push(`WHERE ${filters.join(shape.matchAny ? "\n   OR " : "\n  AND ")}`);
  if (groups.length) lines.push(`GROUP BY ${groups.join(", ")}`);
  const sql = lines.join("\n");
  return { sql, plain: sql === `SELECT *\nFROM ${INPUT}`, columns, fields, problems };
}
