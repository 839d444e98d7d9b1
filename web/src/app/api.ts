// The server's routes, which crates/server/src/routes.rs defines.

/** The arguments of each option, as on the command line. A flag has the argument "true" or "false". */
export type Options = Record<string, string[]>;

export interface Query {
  files: string[];
  command: string;
  /** The options of all views. The server ignores those that have no effect on `command`. */
  shared: Options;
  options: Options;
  /** The query whose result is re-checked. */
  saved?: Query;
}

export interface PageRequest {
  search?: string;
  sort?: string;
  is_descending?: boolean;
  offset?: number;
  limit: number;
  needs_overview?: boolean;
}

/** A sentence, in which `⟦name⟧` or `⟦name=value⟧` refers to an option. */
export interface Statement {
  code: string;
  text: string;
}

/** The findings as HTML, and the JSON that `parseResult` reads. */
export interface RuleViews {
  findings: string;
  data: string;
}

export interface Page {
  row_count: number;
  match_count: number;
  legend: string;
  /** An HTML table. */
  grid: string;
  columns: [name: string, cells: (string | number | null)[]][];
  rules: RuleViews | null;
  overview: RuleViews | null;
}

export interface Answer {
  page: Page;
  notes: Statement[];
  findings: Statement[];
  size: [basketCount: number, itemCount: number] | null;
  code: { command: string; python: string };
  engine_seconds: number;
}

export interface ColumnDescription {
  name: string;
  origin: "input" | "join" | "catalog";
  role: string | null;
  kind: "date" | "datetime" | "time" | "number" | "text";
  describes_baskets: boolean;
  describes_products: boolean;
  distinct_count: number;
  values: string[];
}

export interface Description {
  layout: string;
  columns: ColumnDescription[];
  rows: string[][];
  features: { has_values: boolean; has_customers: boolean; is_table: boolean };
  /** `days` has the earliest, the median and the latest date, in days since 1970. */
  time: { column: string; days: [number, number, number] | null } | null;
}

export interface BasketSample {
  total_count: number;
  baskets: { id: string; size: number; items: [name: string, isInRule: boolean][] }[];
}

export interface Launch {
  parameters: [string, string][];
  examples: Record<string, string>;
  max_upload_bytes: number;
  file_names: Record<string, string>;
}

/** One way to read an ambiguous input. */
export interface Choice {
  description: string;
  options: [name: string, values: string[]][];
}

export type Progress = [phase: string, completedSteps: number, totalSteps: number];

export class ApiError extends Error {
  choices: Choice[];

  constructor({ message, choices = [] }: { message: string; choices?: Choice[] }) {
    super(message);
    this.choices = choices;
  }
}

const token = new URLSearchParams(location.search).get("token") ?? "";

async function sendRequest(route: string, init: RequestInit, parameters = {}): Promise<Response> {
  const response = await fetch(`/api/${route}?${new URLSearchParams({ token, ...parameters })}`, init).catch(
    (error) => {
      const message = "basketry does not answer. If it was stopped, start it again and open its new address.";
      throw init.signal?.aborted ? error : new ApiError({ message });
    },
  );
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ error: { message: response.statusText } }));
  throw new ApiError(body.error);
}

function postJson(route: string, body: object, signal?: AbortSignal): Promise<Response> {
  const headers = { "Content-Type": "application/json" };
  return sendRequest(route, { method: "POST", headers, body: JSON.stringify(body), signal });
}

/** Runs a job on the server, which cancels it if `signal` aborts. */
async function runJob<T>(route: string, body: object, signal?: AbortSignal, onProgress?: (progress: Progress) => void) {
  const reader = (await postJson(route, body, signal)).body!.pipeThrough(new TextDecoderStream()).getReader();
  let buffer = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = buffer + lines[0];
    buffer = lines.pop()!;
    for (const message of lines.map((line) => JSON.parse(line))) {
      signal?.throwIfAborted();
      if (message.error) throw new ApiError(message.error);
      if (message.result) return message.result as T;
      onProgress?.(message.progress);
    }
  }
  throw new ApiError({ message: "basketry stopped before it answered." });
}

export const fetchLaunch = async (): Promise<Launch> => (await sendRequest("launch", {})).json();

/** Returns the id of the uploaded file. */
export async function uploadFile(file: File): Promise<string> {
  return (await (await sendRequest("upload", { method: "POST", body: file }, { name: file.name })).json()).result;
}

export function fetchDescription(query: Query, signal: AbortSignal, onProgress: (progress: Progress) => void) {
  return runJob<Description>("describe", query, signal, onProgress);
}

export const fetchBaskets = (query: Query, signal?: AbortSignal) => runJob<BasketSample>("baskets", query, signal);

/** Without `page`, the answer has only the summary. */
export function fetchAnswer(
  query: Query,
  page?: PageRequest,
  signal?: AbortSignal,
  onProgress?: (progress: Progress) => void,
) {
  return runJob<Answer>("query", { query, page }, signal, onProgress);
}

export async function fetchExport(query: Query, extension: string): Promise<Blob> {
  return (await postJson("export", { query, extension })).blob();
}

export function getCells(page: Page, columnName: string): Page["columns"][number][1] | undefined {
  return page.columns.findLast(([name]) => name === columnName)?.[1];
}
