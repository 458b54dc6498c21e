import { focusedNear } from "./focus";
import type { ToKernel } from "./protocol";

/** Milliseconds for which a review keeps the keyboard while it is moved from one output to the next. */
const MOVING = 2000;

/**
 * A review's keys. The page decides which row is in sight, and each message names the row that its key was
 * for, so no key waits for the kernel. The other side is nbtools/labels/review_state.py.
 */
export class ReviewControls {
  readonly #id = Math.random().toString(36).slice(2);
  readonly #input: HTMLInputElement;
  readonly #keys: HTMLElement;
  #at = 0;
  /** The kernel's cursor, as last drawn. */
  #heard = "";
  /** Until when keys are the review's although nothing in it has the focus. */
  #heldUntil = 0;

  constructor(
    private readonly element: HTMLElement,
    private readonly send: (message: ToKernel) => void,
    signal: AbortSignal,
  ) {
    this.#keys = element.querySelector(".nbt-review-keys") as HTMLElement;
    this.#input = this.#keys.querySelector("input") as HTMLInputElement;
    element.tabIndex = -1;
    element.addEventListener("click", (event) => this.#click(event));
    element.addEventListener("focusin", () => {
      this.#heldUntil = Number.POSITIVE_INFINITY;
    });
    // On the window, so that they come before the notebook's shortcuts.
    const options = { capture: true, signal };
    window.addEventListener("keydown", (event) => this.#keyDown(event), options);
    for (const type of ["pointerdown", "focusin"]) {
      window.addEventListener(type, (event) => this.#noteLeaving(event), options);
    }
    this.updated();
  }

  /** After each picture. Another page may have moved on. */
  updated(): void {
    const { cursor, by } = this.#state;
    if (`${cursor} ${by}` !== this.#heard && by !== this.#id) this.#at = Number(cursor);
    this.#heard = `${cursor} ${by}`;
    this.#show();
  }

  /** After it has been put into another output, which happens whenever the score is saved. */
  moved(): void {
    if (performance.now() < this.#heldUntil) this.#input.focus({ preventScroll: true });
  }

  get #state(): DOMStringMap {
    return (this.element.querySelector("[data-cursor]") as HTMLElement).dataset;
  }

  #show(): void {
    const rows = [...this.element.querySelectorAll<HTMLElement>("[data-place]")];
    for (const row of rows) row.hidden = Number(row.dataset.place) !== this.#at;
  }

  #noteLeaving(event: Event): void {
    const isMoving = event.type === "focusin" && !this.element.isConnected;
    if (!isMoving && !event.composedPath().includes(this.element)) this.#heldUntil = 0;
  }

  #keyDown(event: KeyboardEvent): void {
    const isInside = event.composedPath().includes(this.element);
    if (!isInside) this.#heldUntil = Math.min(this.#heldUntil, performance.now() + MOVING);
    if (!isInside && performance.now() > this.#heldUntil) return;
    event.stopImmediatePropagation();
    const { key, ctrlKey, metaKey, altKey } = event;
    const focused = focusedNear(this.element);
    if (
      key === "Tab" ||
      event.isComposing ||
      (isInside && focused?.matches("button") && /^(Enter| )$/.test(key))
    ) {
      return;
    }
    // With AltGr, some keyboards type a character while Ctrl and Alt are down.
    if (metaKey || (ctrlKey && !altKey)) return;
    if (this.#take(key, event.repeat)) {
      event.preventDefault();
    } else if (key.length === 1 && focused !== this.#input) {
      event.preventDefault();
      this.#input.value += key;
      this.#input.focus({ preventScroll: true });
    }
  }

  /** Returns false for a key that belongs to the text. A key that is held down must not answer unseen rows. */
  #take(key: string, isRepeat = false): boolean {
    const typed = this.#input.value;
    const { digits = "", numeric } = this.#keys.dataset;
    if (key === "Escape") {
      this.#input.value = "";
    } else if (key === "Enter") {
      if (!isRepeat) this.#go(this.#at + 1, typed.trim() ? "type" : "accept", typed);
    } else if (typed) {
      return false;
    } else if (key === "ArrowLeft") {
      this.#go(this.#at - 1);
    } else if (key === "ArrowRight") {
      if (!isRepeat) this.#go(this.#at + 1, "skip");
    } else if (/^\d$/.test(key) && digits.includes(key)) {
      if (!isRepeat) this.#go(this.#at + 1, "digit", key);
    } else {
      // A slip of the finger must not become a new label.
      return /^\d$/.test(key) && digits !== "" && numeric === undefined;
    }
    return true;
  }

  #go(place: number, key = "", text = ""): void {
    const to = Math.max(0, Math.min(place, Number(this.#state.total)));
    this.send({ review: this.#at, key, text, next: to, by: this.#id });
    this.#at = to;
    this.#input.value = "";
    this.#show();
  }

  #click(event: MouseEvent): void {
    const { key, to } = (event.target as Element).closest("button")?.dataset ?? {};
    if (key && key !== "Enter") this.#input.value = "";
    if (key) this.#take(key);
    if (to) this.#go(Number(to));
    if (key || to || getSelection()?.isCollapsed) this.#input.focus({ preventScroll: true });
  }
}
