import type { VoiceSession } from "./session";

const MARKUP = `
<div class="nbt-voice-row">
  <button type="button" class="nbt-button nbt-primary" data-part="start">Start</button>
  <button type="button" class="nbt-button" data-part="stop">Stop</button>
  <button type="button" class="nbt-button" data-part="mute">Mute</button>
  <meter aria-label="Microphone level" data-part="level"></meter>
  <span role="status" data-part="status"></span>
  <span data-part="model"></span>
</div>
<div role="alert" data-part="problem"></div>`;

const UNDER_WAY = { connecting: "Connecting…", reconnecting: "Reconnecting…", stopping: "Stopping…" };

/** The meter's range, in decibels below the loudest sound. */
const RANGE = 54;

/** Draw the buttons, the level meter and the status, and keep them in step with the session. */
export function showControls(session: VoiceSession, element: HTMLElement, signal: AbortSignal): void {
  const root = element.appendChild(document.createElement("div"));
  root.className = "nbt-voice";
  root.role = "group";
  root.ariaLabel = "Voice";
  // JupyterLab would take Enter on a button as a command.
  root.dataset.lmSuppressShortcuts = "true";
  root.innerHTML = MARKUP;
  const part = (name: string) => root.querySelector(`[data-part="${name}"]`) as HTMLElement;
  const [start, stop, mute] = [part("start"), part("stop"), part("mute")];
  start.onclick = () => void session.start();
  stop.onclick = () => session.stop();
  mute.onclick = () => session.toggleMute();

  function write(name: string, text: string): void {
    if (part(name).textContent !== text) part(name).textContent = text;
  }

  function draw(): void {
    const { state, microphone } = session;
    const focused = [start, stop, mute].find((button) => button === document.activeElement);
    start.hidden = state.typed_only ? session.joined : !!microphone;
    stop.hidden = !session.joined && state.phase === "stopped";
    mute.hidden = part("level").hidden = !microphone;
    if (focused?.hidden) (start.hidden ? stop : start).focus({ preventScroll: true });
    (part("level") as HTMLMeterElement).value = Math.max(
      0,
      1 + (20 * Math.log10(session.detector.level)) / RANGE,
    );
    write("mute", microphone?.muted ? "Unmute" : "Mute");
    write("status", status(session));
    write("model", [state.model, "experimental"].filter(Boolean).join(" · "));
    write("problem", [state.error, session.problem].filter(Boolean).join("\n"));
  }

  // Sending a prompt is the gesture that a browser wants before it makes a sound.
  function onPrompt(event: Event): void {
    const target = event.target as Element;
    const composer = target.closest?.(".nbt-composer");
    if (!composer?.parentElement?.contains(root) || !composer.querySelector("textarea")?.value.trim()) return;
    const entered = event instanceof KeyboardEvent && event.key === "Enter" && !event.shiftKey;
    if (entered || (event.type === "click" && target.closest("[data-send]"))) session.join();
  }
  for (const type of ["click", "keydown"]) addEventListener(type, onPrompt, { capture: true, signal });

  session.views.set(root, draw);
  signal.addEventListener("abort", () => session.views.delete(root));
  session.link.probe();
  draw();
}

function status(session: VoiceSession): string {
  const { phase, page, typed_only, results_wait } = session.state;
  if (session.asking) return "Waiting for the microphone…";
  if (session.pending) return "Waiting for the kernel…";
  if (phase === "stopped") {
    if (results_wait) return "Stopped. A result is waiting; click Start to hear it.";
    return typed_only ? "Type below, and the browser reads the reply aloud." : "The microphone is off.";
  }
  if (phase !== "connected") return UNDER_WAY[phase];
  if (!session.joined)
    return page ? "Connected to another page." : "Connected, with no sound until you click Start.";
  if (session.speakers?.playing && session.detector.spoken === 0) return "Speaking";
  if (!session.microphone)
    return typed_only ? "Ready. This model takes typed input." : "The microphone is off.";
  return session.microphone.muted ? "Muted" : "Listening";
}
