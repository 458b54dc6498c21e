import type { Fragment, Patch, Splice, Whole } from "./protocol";

/** The kernel's picture, rebuilt from numbered patches. Parts that did not change stay the same objects. */
export class Picture {
  number: number;
  root: Fragment;
  readonly #ahead = new Map<number, Splice[]>();

  constructor([number, root]: Whole) {
    this.number = number;
    this.root = root;
  }

  /** Whether a patch is missing before those that have come. */
  get hasGap(): boolean {
    return this.#ahead.size > 0;
  }

  patch([number, splices]: Patch): void {
    this.#ahead.set(number, splices);
    this.#catchUp();
  }

  replace([number, root]: Whole): void {
    if (number <= this.number) return;
    this.number = number;
    this.root = root;
    this.#catchUp();
  }

  #catchUp(): void {
    for (let next = this.#ahead.get(this.number + 1); next; next = this.#ahead.get(this.number + 1)) {
      for (const splice of next) this.root = spliced(this.root, splice, 0);
      this.number += 1;
    }
    for (const number of this.#ahead.keys()) {
      if (number <= this.number) this.#ahead.delete(number);
    }
  }
}

function spliced([key, html, children]: Fragment, splice: Splice, depth: number): Fragment {
  const [path, start, end, insert] = splice;
  const place = path[depth];
  const old = children ?? [];
  if (place !== undefined) {
    return [key, html, old.with(place, spliced(old[place] as Fragment, splice, depth + 1))];
  }
  if (typeof insert === "string") {
    return [key, html.slice(0, start) + insert + html.slice(end), children];
  }
  const added = insert.map((child) => (typeof child === "number" ? (old[child] as Fragment) : child));
  return [key, html, [...old.slice(0, start), ...added, ...old.slice(end)]];
}
