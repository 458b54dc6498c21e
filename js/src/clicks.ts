/**
 * A browser drops a click if the button was moved between the press and the release, and `root` is moved
 * whenever its view is saved. This makes up for such a click.
 */
export function keepClicks(root: HTMLElement): void {
  let pressed: HTMLElement | null = null;
  root.addEventListener("mousedown", ({ button, target }) => {
    pressed = button === 0 ? (target as Element).closest<HTMLElement>("button, summary") : null;
  });
  root.addEventListener("mouseup", ({ target }) => {
    const control = pressed;
    pressed = null;
    if (!control?.contains(target as Node)) return;
    // The browser's own click, if there is one, comes before the timer.
    const timer = setTimeout(() => control.click());
    window.addEventListener("click", () => clearTimeout(timer), { capture: true, once: true });
  });
}
