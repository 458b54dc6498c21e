// Keeps a view's output in the open notebook up to date. The other side is nbtools/widgets/saved_output.py.
import type { NotebookDocument, Output, ViewOutput } from "./notebook_document";
import type { Picture } from "./picture";
import { connect, type Home, type IOPubMessage, type Kernel, type Label } from "./protocol";
import { snapshot } from "./snapshot";

/** Milliseconds between two snapshots in a shared notebook, and that another writer gets to replace an output. */
const SHARED = { snapshots: 4000, patience: 1000 };

/**
 * The kernel replaces the output when the view settles, but only a page that saw it displayed obeys that.
 * This does so in any other page, and puts a snapshot there if the notebook is saved before then.
 */
export class SavedOutput {
  /** The newest picture for which the kernel has said that its last saved form still stands. */
  #kept = -1;
  #isInNotebook = false;
  #nextSnapshot: number | undefined;
  #overheard: number | undefined;

  constructor(
    private readonly id: string,
    private readonly picture: Picture,
    private readonly notebook: NotebookDocument,
    kernel: Kernel | null | undefined,
    private readonly signal: AbortSignal,
  ) {
    notebook.beforeSave(() => this.catchUp(), signal);
    connect(kernel?.iopubMessage, (_, message) => this.#overhear(message), signal);
    notebook.keepTidy(signal);
  }

  /** For the kernel: where the output is, and which picture's saved form it holds, or -1. */
  report(): { home: Home; holds: number } | undefined {
    const [output] = this.notebook.outputsOf(this.id);
    this.#isInNotebook = output !== undefined;
    if (!output) return undefined;
    const { picture } = output.label;
    return { home: output.home, holds: picture === undefined ? -1 : Math.max(picture, this.#kept) };
  }

  keep(number: number): void {
    this.#kept = number;
  }

  /** So that an automatic save happens, and closing the page asks first. */
  pictureChanged(): void {
    if (!this.notebook.isShared) {
      if (this.#isInNotebook) this.notebook.markUnsaved();
      return;
    }
    // The server saves whenever it likes, and tells no page beforehand.
    this.#nextSnapshot ??= setTimeout(() => {
      this.#nextSnapshot = undefined;
      // A cell that is not trusted would show the snapshot, and the live view no more.
      if (!this.signal.aborted && this.#toWrite().every(({ isTrusted }) => isTrusted)) this.catchUp();
    }, SHARED.snapshots);
  }

  /** Write a snapshot wherever the output is behind the picture. */
  catchUp({ kernelEnded = false } = {}): void {
    for (const { label, replace } of this.#toWrite()) {
      const saved = label.picture === undefined ? undefined : Math.max(label.picture, this.#kept);
      const held = saved ?? (kernelEnded ? -1 : (label.snapshot ?? -1));
      if (held < this.picture.number) replace(this.#snapshot(label, kernelEnded));
    }
  }

  /** After a reload, make up for what the notebook's file lacked: the output, its cell, or their trust. */
  restore(home: Home | null): void {
    for (const { isTrusted, label, replace } of this.#toWrite())
      if (!isTrusted) replace(this.#snapshot(label));
    if (home && this.notebook.outputsOf(this.id).length === 0 && this.notebook.isWriter(home.client)) {
      const asks = JSON.stringify(this.picture.root).includes("nbt-question");
      this.notebook.addOutput(home, this.#snapshot(home), { orItsCell: asks });
    }
  }

  #toWrite(): ViewOutput[] {
    return this.notebook.outputsOf(this.id).filter(({ label }) => this.notebook.isWriter(label.client));
  }

  #snapshot({ run, client }: Label | Home, kernelEnded = false): Output {
    const metadata = { nbtools: { view: this.id, run, client, snapshot: this.picture.number } };
    return { output_type: "display_data", data: snapshot(this.id, this.picture.root, kernelEnded), metadata };
  }

  #overhear({ header, content: { data, metadata } }: IOPubMessage): void {
    if (header.msg_type !== "update_display_data" || metadata?.nbtools?.view !== this.id) return;
    const obey = () => {
      for (const { label, replace } of this.#toWrite()) {
        if (label.edition !== metadata.nbtools?.edition)
          replace({ output_type: "display_data", data, metadata });
      }
    };
    clearTimeout(this.#overheard);
    if (this.notebook.isShared) this.#overheard = setTimeout(obey, SHARED.patience);
    else obey();
  }
}
