// The script that all views of a kernel share.
import { sendPastCell } from "./control_channel";
import { Mount } from "./mount";
import { NotebookDocument } from "./notebook_document";
import { Picture } from "./picture";
import { type BareModel, connect, type FromKernel, type Model, type ToKernel } from "./protocol";
import { SavedOutput } from "./saved_output";
import { keepScrollKeys } from "./scrolling";
import type { Ending } from "./snapshot";
import style from "./views.css?text";

/** Milliseconds of quiet before each check that no last patch was lost. Then the page is silent. */
const CHECKS = [1500, 4000];

document.head.appendChild(document.createElement("style")).textContent = style;
// On the window, so that it comes before the notebook's shortcuts.
window.addEventListener("keydown", keepScrollKeys, true);

// A view is drawn inside <nbt-view>, in a widget or in the saved form. An element can be defined only once
// in a page, which outlives kernels and their scripts, so this one only reports when it is attached.
if (!customElements.get("nbt-view")) {
  customElements.define(
    "nbt-view",
    class extends HTMLElement {
      connectedCallback() {
        document.dispatchEvent(new CustomEvent(`nbt-view:${this.dataset.view}`, { detail: this }));
      }
      disconnectedCallback() {
        this.connectedCallback();
      }
    },
  );
}

/** One widget's picture, and every place in the page that shows it. */
export class View {
  readonly #id: string;
  readonly #picture: Picture;
  readonly #closed = new AbortController();
  readonly #output: SavedOutput | undefined;
  #ending: Ending = {};
  #mounts: Mount[] = [];
  #timer: number | undefined;
  #askedAt = Number.NEGATIVE_INFINITY;
  #greeted = false;

  constructor(
    private readonly model: Model,
    early: FromKernel[],
    signal: AbortSignal,
  ) {
    this.#id = model.get("_view_id");
    this.#picture = new Picture(model.get("_picture"));
    const { widget_manager: widgets } = model;
    const notebook = NotebookDocument.of(widgets);
    this.#output =
      notebook && new SavedOutput(this.#id, this.#picture, notebook, widgets.kernel, this.#closed.signal);
    model.on("change:_picture", () => {
      this.#picture.replace(model.get("_picture"));
      this.#draw();
    });
    model.on("msg:custom", (message, buffers) => this.#receive(message, buffers));
    for (const message of early) this.#receive(message);

    const onMoved = (event: Event) => this.#place((event as CustomEvent<HTMLElement>).detail);
    document.addEventListener(`nbt-view:${this.#id}`, onMoved, { signal: this.#closed.signal });
    for (const host of document.querySelectorAll<HTMLElement>(`nbt-view[data-view="${this.#id}"]`)) {
      this.#place(host);
    }
    signal.addEventListener("abort", () => this.#close());
    this.#closeWithKernel();
    void this.#start();
  }

  render(element: HTMLElement): void {
    const host = document.createElement("nbt-view");
    host.dataset.view = this.#id;
    element.append(host);
    if (this.#closed.signal.aborted) this.#mount(host).close(this.#ending);
  }

  #place(host: HTMLElement): void {
    if (host.isConnected && !this.#mounts.some((mount) => mount.root.parentElement === host)) {
      this.#mount(host);
      if (!this.#greeted) this.#report({ greeting: true });
    }
    this.#checkLater(0);
  }

  /** When an output is replaced by its saved form, the same elements move over, with all their state. */
  #mount(host: HTMLElement): Mount {
    const [spare, ...others] = this.#mounts.filter((mount) => !mount.root.isConnected);
    const mount =
      spare ?? new Mount(this.#picture.root, (message) => this.#send(message), this.model.widget_manager);
    for (const other of others) other.close();
    this.#mounts = [...this.#mounts.filter((other) => other.root.isConnected), mount];
    mount.moveTo(host);
    return mount;
  }

  #receive(message: FromKernel, buffers: DataView[] = []): void {
    if (Array.isArray(message)) {
      this.#picture.patch(message);
      this.#draw();
    } else if ("kept" in message) {
      this.#output?.keep(message.kept);
    } else if ("receipt" in message) {
      for (const mount of this.#mounts) mount.confirm(message);
    } else if ("download" in message) {
      for (const mount of this.#mounts) mount.tables.receive(message, buffers);
    } else if (this.#mounts.some((mount) => mount.root.querySelector("[data-table], [data-send]"))) {
      this.#close();
    }
  }

  #draw(): void {
    for (const mount of this.#mounts) mount.update(this.#picture.root);
    this.#output?.pictureChanged();
    if (this.#picture.hasGap && performance.now() - this.#askedAt > 1000) {
      this.#askedAt = performance.now();
      this.#report({ urgent: true });
    }
    this.#checkLater(0);
  }

  #checkLater(round: number): void {
    clearTimeout(this.#timer);
    if (round >= CHECKS.length) return;
    this.#timer = setTimeout(() => {
      this.#report({ quiet: true });
      // The saved form comes after the last patch, so a view that has it needs no second check.
      if (!this.#mounts.every((mount) => mount.isPlain)) this.#checkLater(round + 1);
    }, CHECKS[round]);
  }

  #report({ quiet = false, greeting = false, urgent = false } = {}): void {
    if (this.#closed.signal.aborted) return;
    this.#greeted = true;
    const shown = this.#mounts.filter((mount) => mount.root.isConnected);
    const report = {
      has: this.#picture.number,
      greeting,
      shown: shown.length > 0,
      revives: shown.some((mount) => mount.root.closest(".jp-OutputArea-output")),
      stuck: quiet && !shown.some((mount) => mount.isPlain),
      ...this.#output?.report(),
    };
    this.#send(report);
    if (urgent) sendPastCell(this.model.widget_manager.kernel, this.#id, report);
  }

  #send(message: ToKernel): void {
    if (!this.#closed.signal.aborted) this.model.send(message);
  }

  async #start(): Promise<void> {
    const bare = await this.model.widget_manager.get_model(this.#id);
    if (this.#output && !bare.comm) {
      // It comes from the widget state in the notebook's file, and has no kernel.
      this.#close({ moment: null });
      return;
    }
    this.#output?.restore(this.model.get("_home"));
    // A cell that is out of sight may not be in the page, and its output must be kept up all the same.
    if (!this.#greeted && this.#output?.report()) this.#report({ greeting: true });
    await this.#recoverFromSlowStart(bare);
  }

  /** If a busy page took two seconds to start a model, anywidget refuses all of its messages from then on. */
  async #recoverFromSlowStart(bare: BareModel): Promise<void> {
    try {
      await bare._handle_comm_msg?.({ content: { data: { method: "none" } } });
    } catch {
      const inherited: BareModel = Object.getPrototypeOf(Object.getPrototypeOf(bare));
      bare.comm?.on_msg((message) => inherited._handle_comm_msg?.call(bare, message));
      this.#report({ urgent: true });
    }
  }

  #closeWithKernel(): void {
    const kernel = this.model.widget_manager.kernel;
    const close = () => this.#close({ kernelEnded: true });
    const isOver = /restarting|terminating|dead/;
    connect(kernel?.statusChanged, (_, status) => isOver.test(status) && close(), this.#closed.signal);
    connect(kernel?.disposed, close, this.#closed.signal);
  }

  #close(ending: Ending = {}): void {
    if (this.#closed.signal.aborted) return;
    this.#closed.abort();
    this.#ending = ending;
    clearTimeout(this.#timer);
    for (const mount of this.#mounts.splice(0)) mount.close(ending);
    if (ending.moment !== null) this.#output?.catchUp(ending);
  }
}
