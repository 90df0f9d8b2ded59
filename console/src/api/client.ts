import { headersFor, leaveSession, SESSION_ROUTE } from "./session";
import type * as T from "./types";

export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

const offline = () => new ApiError("offline", "The server does not answer.");

function parse<R>(text: string, status: number): R {
  let answer: R & { error?: { code: string; message: string } };
  try {
    answer = JSON.parse(text || "{}");
  } catch {
    throw new ApiError("failed", `The server's answer cannot be read (HTTP ${status}).`);
  }
  if (answer.error?.code === "unauthorized") leaveSession();
  if (answer.error?.code) throw new ApiError(answer.error.code, answer.error.message);
  // Such as a proxy's, which need have no body.
  if (status >= 300) throw new ApiError("failed", `The request failed (HTTP ${status}).`);
  return answer;
}

async function send(method: string, path: string, body?: object) {
  const headers = { ...headersFor(), ...(body && { "Content-Type": "application/json" }) };
  try {
    return await fetch(`/api/v1/${path}`, { method, headers, body: JSON.stringify(body) });
  } catch {
    throw offline();
  }
}

async function call<R>(method: string, path: string, body?: object) {
  const response = await send(method, path, body);
  return parse<R>(await response.text().catch(() => Promise.reject(offline())), response.status);
}

const get = <R>(path: string) => call<R>("GET", path);
const post = <R>(path: string, body: object = {}) => call<R>("POST", path, body);
const table = (name: string) => `tables/${encodeURIComponent(name)}`;
const pipeline = (name: string) => `pipelines/${encodeURIComponent(name)}`;

/** Not by fetch, which cannot report how much it has sent. */
function upload(folder: string, name: string, file: File, onProgress: (share: number) => void) {
  const request = new XMLHttpRequest();
  request.open("PUT", `/api/v1/uploads/${encodeURIComponent(folder)}/${encodeURIComponent(name)}`);
  for (const [header, value] of Object.entries(headersFor()))
    request.setRequestHeader(header, value);
  request.upload.onprogress = (event) => onProgress(event.loaded / (event.total || 1));
  return new Promise((resolve, reject) => {
    request.onload = resolve;
    request.onerror = () => reject(offline());
    request.send(file);
  }).then(() => parse<T.Upload>(request.responseText, request.status));
}

async function download(name: string, sql: string, at?: string): Promise<Blob> {
  const response = await send("POST", `${table(name)}/download`, { sql, at });
  if (!response.headers.get("Content-Type")?.startsWith("text/csv")) {
    parse(await response.text(), response.status);
    throw new ApiError("failed", `The server sent no CSV (HTTP ${response.status}).`);
  }
  return response.blob().catch(() => {
    throw new ApiError("failed", "The download broke off, so nothing was saved.");
  });
}

export const api = {
  signOut: () =>
    fetch(SESSION_ROUTE, { method: "DELETE", headers: headersFor() }).then(leaveSession),
  server: () => get<T.Server>("server"),
  overview: () => get<T.Overview>("overview"),

  upload,
  sample: (settings: T.Settings) => post<T.Sample>("samples", { settings, limit: 50 }),
  preview: (sample: string, settings: T.Settings) =>
    post<T.Preview>(`samples/${encodeURIComponent(sample)}/preview`, { settings, limit: 50 }),

  pipeline: (name: string) => get<T.Saved>(pipeline(name)),
  create: (name: string, settings: T.Settings, dry_run: boolean) =>
    post<T.Saved>("pipelines", { name, settings, dry_run }),
  replace: (name: string, yaml: string) => call<T.Saved>("PUT", pipeline(name), { yaml }),
  remove: (name: string) => call("DELETE", pipeline(name)),
  control: (name: string, verb: "pause" | "resume" | "run") => post(`${pipeline(name)}/${verb}`),
  applyAnyway: (name: string, settings: T.Settings) =>
    post(`${pipeline(name)}/apply-anyway`, { settings }),

  status: (name: string) => get<T.Status>(table(name)),
  commits: (name: string) => get<{ commits: T.Commit[] }>(`${table(name)}/commits?limit=100`),
  changes: (name: string, snapshot: string, limit: number) =>
    get<T.Changes>(`${table(name)}/commits/${encodeURIComponent(snapshot)}/changes?limit=${limit}`),
  files: (name: string) => get<T.Files>(`${table(name)}/files?limit=200`),
  keyHistory: (name: string, key: string[]) =>
    post<T.Rows & { complete: boolean }>(`${table(name)}/key-history`, { key, limit: 1000 }),
  query: (name: string, sql: string, at?: string) =>
    post<T.Rows & { seconds: number }>(`${table(name)}/query`, { sql, at, limit: 500 }),
  download,
  deadLetters: (name: string) => get<T.Rows>(`${table(name)}/dead-letters?limit=200`),
  replay: (name: string, settings: T.Settings) =>
    post<T.Replayed>(`${table(name)}/replay`, { settings }),
  discard: (name: string) => post(`${table(name)}/replay`, { discard: true }),
  countErasure: (name: string, keys: string[][]) =>
    post<T.Erased>(`${table(name)}/erase`, { keys, dry_run: true }),
  erase: (name: string, keys: string[][], confirm: string) =>
    post<T.Erased>(`${table(name)}/erase`, { keys, confirm }),
};
