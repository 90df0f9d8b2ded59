/** The answers of docs/api.md, as far as the console reads them. */

export type Cell = string | null;
export type Setting = string | boolean | number | null | Setting[] | { [name: string]: Setting };
export type Settings = Record<string, Setting>;
export type Mode = "snapshot" | "window" | "upsert" | "stream";

export interface Column {
  name: string;
  type: string;
  numeric?: boolean;
  key?: boolean;
}

export interface Rows {
  columns: Column[];
  rows: Cell[][];
  more: boolean;
}

export interface Server {
  version: string;
  folder: string;
  allowed_env: string[];
  max_upload_bytes: number;
}

export interface Mistake {
  file?: string;
  line: number | null;
  message: string;
}

export interface Counts {
  inserted: number;
  updated: number;
  deleted: number;
}

export interface Pipeline {
  name: string;
  pipeline: string;
  file: string;
  editable: boolean;
  mode: Mode;
  source: string;
  table: string;
  state: "running" | "following" | "idle" | "queued" | "paused" | "retrying" | "refused";
  schedules: string[];
  progress: { stage: string; done: number; total: number } | null;
  last_run: ({ started_at: string; seconds: number; outcome: string } & Counts) | null;
  next_run_at: string | null;
  problem: {
    kind: "refused" | "failed";
    message: string;
    at: string;
    failures: number;
    settles: Settings | null;
  } | null;
  lag: { messages: number | null; seconds: number | null } | null;
  notices: { time: string; level: string; message: string }[];
}

export interface Saved {
  /** Null for a file that the console did not write. */
  yaml: string | null;
}

export interface Entry {
  name: string;
  exists: boolean;
  rows: number | null;
  snapshot_id: string | null;
  committed_at: string | null;
  dead_letters: number | null;
  changes_per_second: number | null;
  recent: number[] | null;
  error: string | null;
  pipeline: Pipeline | null;
}

export interface Overview {
  tables: Entry[];
  problems: Mistake[];
}

export interface Upload {
  path: string;
  folder: string;
}

export interface Preview extends Rows {
  notices: string[];
}

export interface Sample extends Preview {
  id: string;
  format: string | null;
  envelope: string | null;
  mode: Mode;
  key: string[];
  records: number;
}

export interface Status {
  key: string[] | null;
  columns: Column[];
  deleted_share: number;
  partitioning: string;
  write_mode: string;
  upkeep: string;
  history: boolean;
  healthy: boolean;
  verdict: string;
  error: string | null;
  catalog: string | null;
}

export interface Commit {
  snapshot_id: string;
  committed_at: string;
  command: string | null;
  operation: string;
  inserted: number | null;
  updated: number | null;
  deleted: number | null;
  parent_id: string | null;
  inputs: string | null;
}

export interface Change {
  kind: "insert" | "update" | "delete";
  before: Cell[] | null;
  after: Cell[] | null;
  changed: number[];
}

export interface Changes {
  columns: Column[];
  changes: Change[];
  more: boolean;
}

export type FileKind = "recent" | "compacted" | "deletes";

export interface Files extends Record<FileKind, { files: number; rows: number; bytes: number }> {
  files: { path: string; kind: FileKind; rows: number; bytes: number }[];
  more: boolean;
}

export interface Replayed extends Counts {
  stale: number;
  rejected: number;
  notices: string[];
}

export interface Erased {
  rows_erased: number;
  versions_erased: number;
  letters_erased: number;
  notices: string[];
}
