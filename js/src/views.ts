// The script that all views of a kernel share.
import { Mount } from "./mount";
import { Picture } from "./picture";
import type { BareModel, FromKernel, Model, ToKernel } from "./protocol";
import { keepScrollKeys } from "./scrolling";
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
    void this.#recoverFromSlowStart();
  }

  render(element: HTMLElement): void {
    const host = document.createElement("nbt-view");
    host.dataset.view = this.#id;
    element.append(host);
    if (this.#closed.signal.aborted) this.#mount(host).close();
  }

  #place(host: HTMLElement): void {
    if (host.isConnected && !this.#mounts.some((mount) => mount.root.parentElement === host)) {
      this.#mount(host);
      if (!this.#greeted) this.#report({ greeting: true });
      this.#greeted = true;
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
    if (this.#picture.hasGap && performance.now() - this.#askedAt > 1000) {
      this.#askedAt = performance.now();
      this.#report();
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

  #report({ quiet = false, greeting = false } = {}): void {
    const shown = this.#mounts.filter((mount) => mount.root.isConnected);
    this.#send({
      has: this.#picture.number,
      greeting,
      shown: shown.length > 0,
      revives: shown.some((mount) => mount.root.closest(".jp-OutputArea-output")),
      stuck: quiet && !shown.some((mount) => mount.isPlain),
    });
  }

  #send(message: ToKernel): void {
    if (!this.#closed.signal.aborted) this.model.send(message);
  }

  /** If a busy page took two seconds to start a model, anywidget refuses all of its messages from then on. */
  async #recoverFromSlowStart(): Promise<void> {
    const bare = await this.model.widget_manager.get_model(this.#id);
    try {
      await bare._handle_comm_msg?.({ content: { data: { method: "none" } } });
    } catch {
      const inherited: BareModel = Object.getPrototypeOf(Object.getPrototypeOf(bare));
      bare.comm?.on_msg((message) => inherited._handle_comm_msg?.call(bare, message));
      this.#report();
    }
  }

  #closeWithKernel(): void {
    const kernel = this.model.widget_manager.kernel;
    if (!kernel?.statusChanged) return;
    const close = () => this.#close();
    const onStatus = () => /restarting|terminating|dead/.test(kernel.status) && close();
    kernel.statusChanged.connect(onStatus);
    kernel.disposed.connect(close);
    this.#closed.signal.addEventListener("abort", () => {
      kernel.statusChanged.disconnect(onStatus);
      kernel.disposed.disconnect(close);
    });
  }

  #close(): void {
    this.#closed.abort();
    clearTimeout(this.#timer);
    for (const mount of this.#mounts.splice(0)) mount.close();
  }
}
