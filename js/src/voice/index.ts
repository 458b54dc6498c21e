// The voice panel's controls and audio. Only that panel loads this script.

import { showControls } from "./controls";
import type { Model } from "./protocol";
import { VoiceSession } from "./session";
import style from "./voice.css?text";

export default () => {
  let session: VoiceSession;
  return {
    initialize({ model, signal }: { model: Model; signal: AbortSignal }) {
      const sheet = document.head.appendChild(document.createElement("style"));
      sheet.textContent = style;
      signal.addEventListener("abort", () => sheet.remove());
      session = new VoiceSession(model, signal);
    },
    render({ el, signal }: { el: HTMLElement; signal: AbortSignal }) {
      showControls(session, el, signal);
    },
  };
};
