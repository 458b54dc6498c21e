// The quiet notice that leads to a follow-up which has landed out of sight.

/** Follow-ups that the reader has not seen, oldest first. One may be drawn in several views. */
const unseen = new Map<string, HTMLElement[]>();
const seen = new Set<string>();
let notice: HTMLElement | undefined;

const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting) forget((target as HTMLElement).dataset.turn ?? "");
  }
  refresh();
});

/** Tell the reader of this new follow-up, unless they can see it. */
export function announce(turn: HTMLElement): void {
  const number = turn.dataset.turn ?? "";
  if (seen.has(number)) return;
  unseen.set(number, [...(unseen.get(number) ?? []), turn]);
  observer.observe(turn);
}

/** Scroll to a turn, bringing its notebook's tab to the front if need be. */
export function reveal(turn: HTMLElement): void {
  const panel = turn.closest(".jp-MainAreaWidget");
  const tab = document.getElementById(panel?.getAttribute("aria-labelledby") ?? "");
  if (tab?.ariaSelected === "false") {
    const { x, y, height } = tab.getBoundingClientRect();
    const press = { bubbles: true, cancelable: true, clientX: x + 8, clientY: y + height / 2 };
    tab.dispatchEvent(new PointerEvent("pointerdown", press));
    tab.dispatchEvent(new PointerEvent("pointerup", press));
  }
  requestAnimationFrame(() => {
    turn.scrollIntoView({ block: "center" });
    turn.animate(
      { backgroundColor: ["color-mix(in srgb, var(--nbt-accent) 15%, transparent)", "transparent"] },
      1500,
    );
  });
}

function forget(number: string): void {
  for (const turn of unseen.get(number) ?? []) observer.unobserve(turn);
  unseen.delete(number);
  seen.add(number);
}

function dismiss(): void {
  for (const number of unseen.keys()) forget(number);
  refresh();
}

function refresh(): void {
  if (unseen.size === 0) {
    notice?.remove();
    notice = undefined;
    return;
  }
  notice ??= document.body.appendChild(createNotice());
  (notice.firstElementChild as HTMLElement).textContent =
    unseen.size === 1 ? "New reply from the agent" : `${unseen.size} new replies from the agent`;
}

function createNotice(): HTMLElement {
  const element = document.createElement("div");
  element.className = "nbt nbt-notice";
  element.role = "status";
  element.innerHTML =
    '<button type="button" class="nbt-link"></button>' +
    '<button type="button" class="nbt-link" aria-label="Dismiss">✕</button>';
  element.firstElementChild?.addEventListener("click", () => {
    const [number, turns] = unseen.entries().next().value ?? ["", []];
    const turn = turns.find((candidate) => candidate.isConnected);
    if (turn) reveal(turn);
    forget(number);
    refresh();
  });
  element.lastElementChild?.addEventListener("click", dismiss);
  return element;
}
