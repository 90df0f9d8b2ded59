/** A pipeline while it is being made, and the settings that it stands for. */

import type { Mode, Sample, Setting, Settings } from "../api/types";
import { type Condition, conditionSql } from "../sql/clauses";
import { buildQuery, fieldsOf, isGrouped, type Shape, UNSHAPED } from "../sql/query";
import { quoteName, Unfinished } from "../sql/quote";
import { answersTo, READING, SOURCES, type SourceKind, verbatim } from "./sources";

export interface Partition {
  column: string;
  transform: "value" | "hour" | "day" | "month" | "year" | "bucket";
}

/** What the last step asks. */
export interface Target {
  name: string;
  holds: "dumps" | "changes" | "window";
  files: "newest" | "last" | "all";
  schedule: string;
  on: string;
  from: string;
  /** Null until the user has chosen. */
  key: string[] | null;
  order: string[];
  deleteRule: Condition | null;
  partitioning: "none" | "auto" | "columns";
  partitions: Partition[];
  history: boolean;
  deadLetters: boolean;
  catalog: "" | "hive" | "glue" | "rest";
  catalogAddress: string;
  namespace: string;
}

export interface Draft {
  step: number;
  kind: SourceKind;
  answers: Partial<Record<SourceKind, Record<string, string>>>;
  reading: Record<string, string>;
  /** With the settings that it was read by. */
  sample: (Sample & { readBy: string }) | null;
  shape: Shape;
  /** The SQL once it has been edited by hand. */
  sql: string | null;
  target: Target;
}

export const BLANK: Draft = {
  step: 0,
  kind: "upload",
  answers: {},
  reading: {},
  sample: null,
  shape: UNSHAPED,
  sql: null,
  target: {
    name: "",
    holds: "dumps",
    files: "newest",
    schedule: "",
    on: "",
    from: "-30d",
    key: null,
    order: [],
    deleteRule: null,
    partitioning: "none",
    partitions: [],
    history: true,
    deadLetters: false,
    catalog: "",
    catalogAddress: "",
    namespace: "",
  },
};

export interface StepProps {
  draft: Draft;
  change(part: Partial<Draft>): void;
}

export const DEAD_LETTER_LIMIT = 100;

const isSet = (value: Setting) =>
  Array.isArray(value) ? value.length > 0 : value !== "" && value !== false && value !== null;
const withoutBlanks = (settings: Settings): Settings =>
  Object.fromEntries(Object.entries(settings).filter(([, value]) => isSet(value)));

export const familyOf = (draft: Draft) => SOURCES[draft.kind].family;
export const queryOf = (draft: Draft) => buildQuery(draft.shape, draft.sample?.columns ?? []);
export const inputFields = (draft: Draft) => fieldsOf(draft.sample?.columns ?? [], null, false);
export const hasEnvelope = (draft: Draft) => (draft.sample?.envelope ?? "none") !== "none";

export const groups = (draft: Draft): boolean =>
  draft.sql === null ? isGrouped(draft.shape) : /\bgroup\s+by\b/i.test(draft.sql);

export function sourceSettings(draft: Draft): Settings {
  const { questions, settings } = SOURCES[draft.kind];
  const reading = answersTo(READING, familyOf(draft) === "database" ? {} : draft.reading);
  return {
    ...withoutBlanks(settings(answersTo(questions, draft.answers[draft.kind]))),
    ...withoutBlanks(Object.fromEntries(READING.map(({ id }) => [id, verbatim(reading(id))]))),
  };
}

/** A sample shows the messages that are there, wherever the pipeline will start. */
export function sampleSettings(draft: Draft): Settings {
  const { start: _, ...settings } = sourceSettings(draft);
  return settings;
}

export const isSampled = (draft: Draft): boolean =>
  draft.sample?.readBy === JSON.stringify(sampleSettings(draft));

/** Whether the source is a folder, a pattern of files, or one file, going by its name. */
export function extentOf(draft: Draft): "folder" | "pattern" | "file" {
  const source = String(sourceSettings(draft).source);
  if (/[*?]/.test(source)) return "pattern";
  return /\.(csv|tsv|txt|jsonl?|ndjson|parquet|avro|gz|zst)$/i.test(source) ? "file" : "folder";
}

export function modeOf(draft: Draft): Mode {
  const [family, { holds }] = [familyOf(draft), draft.target];
  if (family === "messages") return "stream";
  if (holds === "window") return "window";
  if (holds === "dumps" || family === "database") return "snapshot";
  return extentOf(draft) === "folder" ? "stream" : "upsert";
}

export const takesChanges = (draft: Draft) => ["stream", "upsert"].includes(modeOf(draft));

export function keyOf(draft: Draft): string[] {
  // A key that was only guessed would make events replace one another, and the totals too low.
  const stated = hasEnvelope(draft) || familyOf(draft) === "database";
  return draft.target.key ?? (groups(draft) && !stated ? [] : (draft.sample?.key ?? []));
}

export function shapeSettings(draft: Draft): Settings {
  const query = queryOf(draft);
  return withoutBlanks({
    sql: verbatim(draft.sql?.trim() ?? (query.plain ? "" : query.sql)),
    lookup: draft.shape.joins.map(({ name, location }) => `${name}=${location}`),
  });
}

function partitionSpec({ column, transform }: Partition): string {
  if (!column) throw new Unfinished("Choose a column to partition by.");
  const name = /^(auto|none)$/.test(column) ? `"${column}"` : quoteName(column);
  if (transform === "value") return name;
  return transform === "bucket" ? `bucket(16, ${name})` : `${transform}(${name})`;
}

function partitionSetting({ partitioning, partitions }: Target): string {
  if (partitioning === "columns") return verbatim(partitions.map(partitionSpec).join(", "));
  return partitioning === "auto" ? "auto" : "";
}

function publishSetting({ catalog, catalogAddress, namespace }: Target): Setting {
  if (!catalog) return "";
  const address = catalogAddress.trim();
  if (!address && catalog !== "glue") throw new Unfinished("Enter the catalog's address.");
  const scheme = { hive: "thrift://", glue: "glue://", rest: "https://" }[catalog];
  const url = address.includes("://") ? address : address ? scheme + address : "glue";
  return namespace.trim() ? { catalog: url, namespace: namespace.trim() } : url;
}

function deleteSetting(draft: Draft): string {
  const rule = draft.target.deleteRule;
  try {
    return rule ? verbatim(conditionSql(rule, inputFields(draft))) : "";
  } catch (fault) {
    throw fault instanceof Unfinished ? new Unfinished(`The delete rule: ${fault.message}`) : fault;
  }
}

/** The settings that decide which rows the table gets. Throws Unfinished. */
export function rowSettings(draft: Draft): Settings {
  const key = keyOf(draft);
  return withoutBlanks({
    mode: modeOf(draft),
    ...shapeSettings(draft),
    key: key.map(verbatim),
    "no-key": key.length === 0 && !takesChanges(draft),
    "order-by": key.length ? draft.target.order.map(verbatim) : [],
    "delete-when": deleteSetting(draft),
  });
}

/** Throws Unfinished. */
export function pipelineSettings(draft: Draft): Settings {
  const { target } = draft;
  const mode = modeOf(draft);
  if (mode === "window" && !(target.on && target.from.trim()))
    throw new Unfinished("Choose the window's column, and where the window starts.");
  const choosesFiles =
    familyOf(draft) === "files" && !takesChanges(draft) && extentOf(draft) !== "file";
  return withoutBlanks({
    mode,
    ...sourceSettings(draft),
    files: choosesFiles ? (draft.kind === "upload" ? "newest" : target.files) : "",
    schedule: mode === "stream" || draft.kind === "upload" ? "" : target.schedule.trim(),
    // An upload appears whole, so there is nothing to wait for.
    ...(mode === "stream" && draft.kind === "upload" && { settle: "0s", interval: "1s" }),
    ...(mode === "window" && { on: verbatim(target.on), from: target.from.trim() }),
    ...rowSettings(draft),
    "max-errors": target.deadLetters && mode !== "stream" ? DEAD_LETTER_LIMIT : "",
    "partition-by": partitionSetting(target),
    history: target.history,
    publish: publishSetting(target),
  });
}
