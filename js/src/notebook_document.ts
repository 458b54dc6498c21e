// The open notebook, as JupyterLab and Notebook 7 hand it to a widget manager. No other module touches it.
import { liveViews } from "./live_views";
import { connect, type Home, type Label, type Signal, type WidgetManager } from "./protocol";

type Text = string | string[];

export interface Output {
  output_type: string;
  text?: Text;
  data?: Record<string, unknown>;
  metadata?: { nbtools?: Label };
  ename?: string;
  evalue?: string;
}

export interface DocumentCell {
  readonly id: string;
  readonly cell_type: string;
  source: string;
  readonly execution_count?: number | null;
  getOutputs?(): Output[];
  updateOutputs?(start: number, end: number, outputs: Output[]): void;
  getMetadata(key: string): unknown;
  setMetadata(key: string, value: unknown): void;
  toJSON(): CellData;
}

/** A cell as a notebook's file has it. */
export interface CellData {
  cell_type: string;
  source: Text;
  metadata: { trusted?: boolean; [KEY]?: Origin };
  outputs?: Output[];
  execution_count?: number | null;
}

/** The cell for which one was added; and from the kernel, that cell's run and a digest of what it added. */
export type Origin = { below?: string; run?: string; digest?: string };

interface SharedNotebook {
  readonly cells: DocumentCell[];
  insertCell(index: number, cell: object): unknown;
  deleteCell(index: number): void;
  /** What the pages that share the document tell each other. */
  readonly awareness: {
    getStates(): Map<number, { [KEY]?: string }>;
    getLocalState(): { [KEY]?: string } | null;
    setLocalStateField(field: string, value: unknown): void;
  };
}

interface CellModel {
  readonly id: string;
  readonly sharedModel: DocumentCell;
  trusted: boolean;
  executionCount?: number | null;
  readonly outputs?: {
    readonly length: number;
    get(index: number): Pick<Output, "metadata"> & { readonly type: string; toJSON(): Output };
    set(index: number, output: Output): void;
    add(output: Output): void;
    clear(): void;
  };
}

interface Context {
  readonly path: string;
  readonly isDisposed: boolean;
  readonly saveState: Signal<string>;
  readonly model: {
    readonly sharedModel: SharedNotebook;
    readonly cells: Iterable<CellModel>;
    readonly collaborative?: boolean;
    readonly contentChanged: Signal<void>;
    dirty: boolean;
  };
}

/** One place in the notebook where a view is displayed. */
export interface ViewOutput {
  home: Home;
  label: Label;
  /** If not, the page has stripped the element in which the view is drawn. */
  isTrusted: boolean;
  replace(output: Output): void;
}

/** Under this, a cell that was inserted here has its `Origin`. */
const KEY = "nbtools";

export class NotebookDocument {
  private constructor(
    private readonly context: Context,
    private readonly client: string | undefined,
  ) {
    if (!this.isShared) return;
    const { awareness } = context.model.sharedModel;
    if (awareness.getLocalState()?.[KEY] === client) return;
    awareness.setLocalStateField(KEY, client);
    // Other tabs would take a closed one for the writer for half a minute.
    addEventListener("pagehide", () => awareness.setLocalStateField(KEY, undefined));
  }

  /** Undefined where there is none, as in Voilà. */
  static of(widgets: WidgetManager): NotebookDocument | undefined {
    const { context } = widgets as { context?: Context };
    const isNotebook = typeof context?.model?.sharedModel?.insertCell === "function";
    return context && isNotebook ? new NotebookDocument(context, widgets.kernel?.clientId) : undefined;
  }

  /** Whether every tab edits one document, which the server saves, as with jupyter-collaboration. */
  get isShared(): boolean {
    return this.context.model.collaborative === true;
  }

  /** Two tabs that made the same change to a shared document would make it twice. `first` does, if it is open. */
  isWriter(first: string | null | undefined): boolean {
    if (!this.isShared) return true;
    const states = [...this.context.model.sharedModel.awareness.getStates().values()];
    const clients = states.flatMap((state) => state[KEY] ?? []).sort();
    return this.client === (clients.find((client) => client === first) ?? clients[0]);
  }

  get cells(): readonly DocumentCell[] {
    return this.context.model.sharedModel.cells;
  }

  /** -1 if the cell has been deleted. */
  indexOf(id: string | null | undefined): number {
    return this.cells.findIndex((cell) => cell.id === id);
  }

  /** The cell whose output holds the element. */
  cellAround(element: Element): DocumentCell | undefined {
    return this.cells[Number(element.closest<HTMLElement>(".jp-Cell")?.dataset.windowedListIndex)];
  }

  /** False once the notebook has been closed, though its kernel may go on. */
  get isOpen(): boolean {
    return !this.context.isDisposed;
  }

  /** An object that lasts as long as this page has the notebook open, whichever script asks for it. */
  kept<Value>(name: string, make: () => Value): Value {
    const holder = this.context as unknown as Record<symbol, Value>;
    const key = Symbol.for(`${KEY}.${name}`);
    holder[key] ??= make();
    return holder[key];
  }

  originOf(cell: DocumentCell): Origin {
    return (cell.getMetadata(KEY) as Origin | undefined) ?? {};
  }

  /** The place after the cell `below` and those that were added for it before; or else the end. */
  placeBelow(below: string | null | undefined): number {
    const own = this.indexOf(below);
    if (own < 0) return this.cells.length;
    return Math.max(own, ...this.cells.map((cell, at) => (this.originOf(cell).below === below ? at : 0))) + 1;
  }

  /** Add a code cell below another. */
  insertCell(source: string, below: string | null | undefined, id?: string): void {
    if (id && this.indexOf(id) >= 0) return;
    const metadata = { trusted: true, ...(below ? { [KEY]: { below } } : {}) };
    this.insertAt(this.placeBelow(below), id, { cell_type: "code", source, metadata });
  }

  insertAt(index: number, id: string | undefined, cell: CellData): void {
    this.context.model.sharedModel.insertCell(Math.min(index, this.cells.length), { ...cell, id });
  }

  deleteAt(index: number): void {
    this.context.model.sharedModel.deleteCell(index);
  }

  /** With its trust, so that a stranger's outputs gain none by being put back. */
  dataAt(index: number): CellData {
    const cell = this.#cellModels()[index] as CellModel;
    const data = cell.sharedModel.toJSON();
    return { ...data, metadata: { ...data.metadata, trusted: cell.trusted } };
  }

  /** Replace a cell's source and outputs. It keeps its id and the rest of its metadata. */
  replaceAt(index: number, { source, metadata, outputs = [], execution_count = null }: CellData): void {
    const cell = this.#cellModels()[index] as CellModel;
    const text = [source].flat().join("");
    if (cell.sharedModel.source !== text) cell.sharedModel.source = text;
    if (metadata[KEY]) cell.sharedModel.setMetadata(KEY, metadata[KEY]);
    if (!cell.outputs) return;
    cell.outputs.clear();
    cell.trusted = metadata.trusted === true;
    for (const output of outputs) cell.outputs.add(output);
    cell.executionCount = execution_count;
    // The mark for a cell that was edited since it ran. Assigning would throw where it has no setter.
    Reflect.set(cell, "isDirty", false);
  }

  outputsOf(view: string): ViewOutput[] {
    const found: ViewOutput[] = [];
    for (const cell of this.#cellModels()) {
      const { outputs } = cell;
      for (let index = 0; outputs && index < outputs.length; index++) {
        const label = outputs.get(index).metadata?.nbtools;
        if (label?.view !== view) continue;
        const home = { path: this.context.path, cell: cell.id, source: cell.sharedModel.source };
        const replace = (output: Output) => {
          outputs.set(index, output);
          trustIfOurs(cell);
        };
        found.push({ home, label, isTrusted: cell.trusted, replace });
      }
    }
    return found;
  }

  /**
   * Add an output to its cell, in place of those of an earlier run. A cell that was saved with other code and
   * its outputs is left as it is. With `orItsCell`, the output then gets a cell of its own, at the end.
   */
  addOutput(home: Home, output: Output, { orItsCell }: { orItsCell: boolean }): void {
    if ((home.path ?? this.context.path) !== this.context.path) return;
    const withId = (id: string) => this.#cellModels().find((cell) => cell.id === id);
    let cell = withId(home.cell);
    if (!cell || (isOfAnotherRun(cell, home) && cell.sharedModel.source !== home.source)) {
      const id = cell ? `${home.run}`.slice(-64) : home.cell;
      if (orItsCell) this.insertCell(home.source, null, id);
      cell = withId(id);
    }
    if (!cell) return;
    if (isOfAnotherRun(cell, home)) cell.outputs?.clear();
    cell.sharedModel.source ||= home.source;
    cell.executionCount = home.count ?? cell.executionCount;
    cell.outputs?.add(output);
    trustIfOurs(cell);
  }

  /**
   * For cells that the server runs, as jupyter-server-documents does. It adds each update as one more output,
   * and does not trust what it writes.
   */
  keepTidy(until: AbortSignal): void {
    if (!this.isShared) return;
    const state = this.kept("tidying", () => ({ isDue: false }));
    const soon = () => {
      if (state.isDue) return;
      state.isDue = true;
      // Not within JupyterLab's own loop over the outputs, which would put a removed one back.
      queueMicrotask(() => {
        state.isDue = false;
        if (this.isOpen && this.isWriter(null)) for (const cell of this.#cellModels()) tidy(cell);
      });
    };
    connect(this.context.model.contentChanged, soon, until);
    soon();
  }

  beforeSave(listener: () => void, until: AbortSignal): void {
    connect(this.context.saveState, (_, state) => state === "started" && listener(), until);
  }

  markUnsaved(): void {
    if (!this.context.isDisposed) this.context.model.dirty = true;
  }

  #cellModels(): CellModel[] {
    return this.context.isDisposed ? [] : [...(this.context.model.cells ?? [])];
  }
}

function labelsIn({ outputs }: CellModel): (Label | undefined)[] {
  return Array.from({ length: outputs?.length ?? 0 }, (_, at) => outputs?.get(at).metadata?.nbtools);
}

/** Keep the newest output of each live view, in the place of its first. */
function tidy(cell: CellModel): void {
  // The kernel knows the run of a cell only if a page has asked for it.
  const views = labelsIn(cell).flatMap((label) => (label && !label.run ? [label.view] : []));
  for (const view of new Set(views.filter((one) => liveViews.has(one)))) {
    const { outputs } = cell;
    const [first, ...later] = labelsIn(cell).flatMap((label, at) => (label?.view === view ? [at] : []));
    if (!outputs || first === undefined) continue;
    if (later.length) outputs.set(first, outputs.get(later.at(-1) ?? first).toJSON());
    for (const at of later.reverse()) cell.sharedModel.updateOutputs?.(at, at + 1, []);
    trustIfOurs(cell);
  }
}

/** Whether the cell has outputs, and they are from another run than the one that `home` names. */
function isOfAnotherRun(cell: CellModel, { run, count }: Home): boolean {
  if (!run || !cell.outputs?.length) return false;
  const labels = labelsIn(cell).flatMap((label) => label ?? []);
  return labels.length
    ? labels.every((label) => label.run !== run)
    : (cell.executionCount ?? count) !== count;
}

/** Not if it has any output but plain text and the running kernel's views, since that may be a stranger's. */
function trustIfOurs(cell: CellModel): void {
  const isHarmless = (label: Label | undefined, at: number) =>
    label ? liveViews.has(label.view) : cell.outputs?.get(at).type === "stream";
  if (!cell.trusted && labelsIn(cell).every(isHarmless)) cell.trusted = true;
}
