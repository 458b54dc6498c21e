/**
 * Lets the keyboard scroll a focused table, log or chat, where JupyterLab would move to another cell.
 * Every other key stays the notebook's, as does an arrow along which there is nothing to scroll.
 */
export function keepScrollKeys(event: KeyboardEvent): void {
  const { key, target } = event;
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (!(target instanceof HTMLElement) || !target.matches('nbt-view [tabindex="0"]')) return;
  if (target.parentElement?.closest("[data-widget], nbt-view")?.matches("[data-widget]")) return;
  const across = /^Arrow(Left|Right)$/.test(key) && target.scrollWidth > target.clientWidth;
  const along =
    /^(Arrow(Up|Down)|Page(Up|Down)|Home|End| )$/.test(key) && target.scrollHeight > target.clientHeight;
  if (across || along) event.stopPropagation();
}
