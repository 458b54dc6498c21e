// The open notebook, as JupyterLab and Notebook 7 hand it to a widget manager. No other module touches it.
import type { WidgetManager } from "./protocol";

type Text = string | string[];

export interface Output {
  output_type: string;
  text?: Text;
  data?: Record<string, unknown>;
  ename?: string;
  evalue?: string;
}

export interface DocumentCell {
  readonly id: string;
  readonly cell_type: string;
  readonly source: string;
  readonly execution_count?: number | null;
  getOutputs?(): Output[];
  getMetadata(key: string): unknown;
}

interface SharedNotebook {
  readonly cells: DocumentCell[];
  insertCell(index: number, cell: object): unknown;
}

/** The metadata of a cell that was inserted here: `{ below: ID }`. */
const KEY = "nbtools";

export class NotebookDocument {
  private constructor(private readonly shared: SharedNotebook) {}

  /** Undefined where the front end keeps its document to itself, as VS Code, Colab and Voilà do. */
  static of(widgets: WidgetManager): NotebookDocument | undefined {
    const { context } = widgets as { context?: { model?: { sharedModel?: SharedNotebook } } };
    const shared = context?.model?.sharedModel;
    return typeof shared?.insertCell === "function" ? new NotebookDocument(shared) : undefined;
  }

  get cells(): readonly DocumentCell[] {
    return this.shared.cells;
  }

  /** -1 if the cell has been deleted. */
  indexOf(id: string | null | undefined): number {
    return this.cells.findIndex((cell) => cell.id === id);
  }

  /** The cell whose output holds the element. */
  cellAround(element: Element): DocumentCell | undefined {
    return this.cells[Number(element.closest<HTMLElement>(".jp-Cell")?.dataset.windowedListIndex)];
  }

  /** Add a code cell after the cell `below` and those that were added for it before; or else at the end. */
  insertCell(source: string, below: string | null | undefined, id?: string): void {
    // A page that reloads is given a request that is still open once more.
    if (id && this.indexOf(id) >= 0) return;
    let last = this.indexOf(below) < 0 ? this.cells.length - 1 : this.indexOf(below);
    for (const [index, cell] of this.cells.entries()) {
      const added = cell.getMetadata(KEY) as { below?: string } | undefined;
      if (index > last && below && added?.below === below) last = index;
    }
    const metadata = { trusted: true, ...(below ? { [KEY]: { below } } : {}) };
    this.shared.insertCell(last + 1, { id, cell_type: "code", source, metadata });
  }
}
