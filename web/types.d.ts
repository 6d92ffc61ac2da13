// What the server sends. The library's headers say what each key means.

/** A user's own data, which can have any shape. */
type Json = any;
type Fields = Record<string, Json>;
type Child = Node | string | number | false | null | undefined | Child[];
type Query = Record<string, string | number | string[] | null | undefined>;

interface JSON {
  rawJSON?(text: string): object;
  isRawJSON?(value: unknown): boolean;
}

interface Page<Item> { items: Item[]; offset: number; size: number; total: number }
interface Usage { input_tokens?: number | null; output_tokens?: number | null; cost?: number | null; scripted?: boolean }
interface Failure { category?: string; type?: string; summary?: string; message?: string; node?: string }

// graph.h
interface Field { type: string; default?: Json }
interface Shape {
  entry: string;
  fields: Record<string, Field>;
  nodes: Record<string, {
    kind: string; next: {to: string | null; label?: string}[]; graph?: Shape; branches?: Record<string, Shape | null>;
  }>;
}
interface Pipeline { name: string; file: string; input: string[]; graph: Shape }

// store.h
interface Summary {
  run_id: string; graph: string; status: string; standing: string; session_id?: string | null; metadata?: Fields; labels?: Fields;
  usage?: Usage; started_at?: number; last_saved_at: number; error?: Failure | null;
  suspension?: {signal_id: string; metadata?: Json; waits?: number}; row?: number;
}
interface Runs { runs: Summary[]; cursor: string | null }

// calls.h
interface ToolCall { id: string; name: string; arguments: Json }
interface Message { role: string; content?: string | Fields[] | null; tool_calls?: ToolCall[] }
interface Call extends Usage {
  kind: string; name: string; request?: Json; reply?: Json; error?: Failure; ms?: number; source?: string;
  attempt?: number; attempts?: {name: string; error?: Failure; reply?: Json}[]; repeated?: number;
}

// history.h
interface Place { node: string; index?: number; branch?: string }
interface Step {
  kind: string; position: number; step?: number; node?: string; place?: Place[]; status?: string; ms?: number;
  writes?: Fields; additions?: Fields; unrecorded?: boolean; attempts?: number; error?: Failure; at?: number;
  signal?: {signal_id: string; metadata?: Json; answer?: Json; by?: string; expired?: boolean};
  calls?: Call[]; in_agent?: boolean;
}
interface Way { nodes: Record<string, {count: number; status: string}>; edges?: Record<string, Record<string, number>> }
interface Run extends Summary {
  state: Fields; steps: Page<Step>; path: Record<string, Way>;
  forked_from: {run_id: string; node: string} | null; forks: {run_id: string; node: string; status: string}[];
}
interface Wait {
  signal_id: string; metadata: Json; expires_at?: number; node?: string; place?: Place[]; within?: Place[];
  is_approval: boolean; has_expired: boolean; call?: Call; schema?: {properties?: Record<string, {type?: string}>};
}
interface Waits { state: Fields; waits: Page<Wait> }

// trace.h
interface Span extends Usage {
  id: string; depth: number; kind: string; label: string; start_ms: number; ms: number; notes: string[];
  error?: string; attributes?: Fields; trace_id?: string; started?: string; warning?: string;
}

// sessions.h
interface Session {
  session_id: string; key: string; name: string | null; isolation: Fields | null; metadata?: Fields;
  version: number; created_at: number; updated_at: number; state: Fields;
}

// batch.h
interface BatchEntry { id: string; output: string | null; rows: number; budget: number | null; saved_at: number; finished: boolean }
interface Batch extends BatchEntry {
  pipeline: string | null; live: boolean; completed: number; failed: number; suspended: number; pending: number;
  with_vendor: number; invalid: number; scripted: number; spent: number; runs: Page<Summary>;
  failures: Record<string, {count: number; row: number; run_id: string; message: string | null}>;
}
/** All that is read of a batch with more runs than `max_runs`. An evaluation's has no entry. */
interface PartialBatch extends Partial<BatchEntry> { id: string; is_partial: true; runs: Page<Summary> }

// eval.h
interface Score { mean: number; low: number; high: number; errors: number }
interface Figures {
  name: string; pipeline: string; created_at: number; finished?: boolean; cases?: number; repeat: number;
  checks?: Record<string, Score>; runs?: Record<string, number>; uncached_usage?: Usage; judges_usage?: Usage;
  seconds?: {median: number; p95: number};
}
interface Result {
  id: string; run_id: string; status: string; error?: Failure; case: Fields; output: Json;
  checks: Record<string, {score: number | null; error?: Json; reason?: string; expected?: Json; actual?: Json}>;
}
interface Evaluation extends Figures { results: Page<Result>; confusion?: Record<string, Record<string, Record<string, number>>> }
interface Comparison {
  before: string; after: string; cases: number; outputs: Page<{before: Result; after: Result}>;
  checks: Record<string, {before: number; after: number; better: string[]; worse: string[]; adjusted_p: number; verdict: string}>;
  mismatch: Record<string, Record<string, string[]>>;
}

/** What main.js gives a view. It lasts for as long as the address stays the same. */
interface Visit {
  /** The second part of the address, such as a run's id. */
  id: string;
  params: URLSearchParams;
  pipelines: Pipeline[];
  /** Aborted when the address changes. */
  signal: AbortSignal;
  get(path: string, query?: Query): Promise<Json>;
  /** Asks in the background, and draws again with the answer. It asks again when `version` changes
   *  or, if that is null, at each refresh. */
  getLater(path: string, query: Query, version: string | number | null): Later<Json>;
  /** Gives the same thing each time, so that a form keeps what was typed into it. */
  keep<Kept>(key: string, make: () => Kept): Kept;
  refresh(): void;
}
interface Later<Value> { value?: Value; error?: Error; version?: unknown; arrival?: Promise<void> }
/** `draw` is called only if an answer has changed. A `live` view is loaded again and again. */
interface Loaded { title: string; live?: boolean; draw(): Child }
type View = (visit: Visit) => Promise<Loaded>;
