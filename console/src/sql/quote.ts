/** The only place where a user's names and values become SQL text. */

/** The words of duckdb_keywords() that are not "unreserved". */
const RESERVED = new Set(
  `all analyse analyze and anti any array as asc asof asymmetric at authorization between bigint
  binary bit boolean both by case cast char character check coalesce collate collation column
  columns concurrently constraint create cross dec decimal default deferrable desc describe
  distinct do else end except exists extract false fetch float for foreign freeze from full
  generated glob group grouping grouping_id having ilike in initially inner inout int integer
  intersect interval into is isnull join lambda lateral leading left like limit map national
  natural nchar none not notnull null nullif numeric offset on only or order out outer overlaps
  overlay pivot pivot_longer pivot_wider placing position positional precision primary qualify real
  references returning right row select semi setof show similar smallint some struct substring
  summarize symmetric table tablesample then time timestamp to trailing treat trim true try_cast
  union unique unpack unpivot using values varchar variadic verbose when where window with
  xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot
  xmlserialize xmltable`.split(/\s+/),
);

export function quoteName(name: string): string {
  const plain = /^[a-z_][a-z0-9_]*$/.test(name) && !RESERVED.has(name);
  return plain ? name : `"${name.replaceAll('"', '""')}"`;
}

export const quoteText = (text: string): string => `'${text.replaceAll("'", "''")}'`;

export type Kind = "number" | "text" | "date" | "timestamp" | "boolean" | "other";

export function kindOf(type: string): Kind {
  if (/^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL(\([\d, ]+\))?)$/.test(type))
    return "number";
  if (/^TIMESTAMP[A-Z_ ]*$/.test(type)) return "timestamp";
  if (type === "DATE") return "date";
  if (type === "BOOLEAN") return "boolean";
  return type === "VARCHAR" ? "text" : "other";
}

/** The type of a struct's member, whatever the case of its name. */
export function memberType(struct: string, name: string): string | undefined {
  const inside = /^STRUCT\((.*)\)$/s.exec(struct)?.[1] ?? "";
  const members = [""];
  let depth = 0;
  for (const [piece] of inside.matchAll(/"[^"]*"|./gs)) {
    depth += Number(piece === "(") - Number(piece === ")");
    if (piece === "," && depth === 0) members.push("");
    else members[members.length - 1] += piece;
  }
  for (const member of members) {
    const [, quoted, plain, type] = /^ ?(?:"((?:[^"]|"")*)"|(\S+)) (.+)$/s.exec(member) ?? [];
    const own = quoted?.replaceAll('""', '"') ?? plain;
    if (own?.toLowerCase() === name.toLowerCase()) return type;
  }
  return undefined;
}

/** A choice that cannot become SQL yet. The message says what to do. */
export class Unfinished extends Error {}

const TIMESTAMP =
  /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d?:\d\d)(:\d\d(?:\.\d{1,6})?)? ?(Z|[+-]\d\d(?::?\d\d)?)?)?$/;

/**
 * What was typed, as a value to compare with a column of this kind. DuckDB would cast quoted text
 * to the column's type, rounding '1.5', cutting a time off a date or dropping an offset, so those
 * are checked here.
 */
export function literal(typed: string, kind: Kind): string {
  if (kind === "text") return quoteText(typed);
  const value = typed.trim();
  if (value === "") throw new Unfinished("Enter a value.");
  if (kind === "number") {
    // With more than 38 digits, or an exponent, it would be a double.
    if (!/^-?\d+(\.\d+)?$/.test(value) || value.replace(/\D/g, "").length > 38)
      throw new Unfinished(`“${value}” is not a number such as 12 or -0.5.`);
    return value;
  }
  if (kind === "date") {
    if (!/^\d{4}-\d\d-\d\d$/.test(value))
      throw new Unfinished(`“${value}” is not a date such as 2025-03-31.`);
    return `DATE ${quoteText(value)}`;
  }
  if (kind === "timestamp") {
    const parts = TIMESTAMP.exec(value);
    if (!parts) throw new Unfinished(`“${value}” is not a time such as 2025-03-31 18:00:00.`);
    const [, day, time, seconds = ":00", zone] = parts;
    if (zone) return `TIMESTAMPTZ ${quoteText(`${day} ${time}${seconds}${zone}`)}`;
  }
  return quoteText(value);
}
