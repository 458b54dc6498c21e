// The voice panel's controls and audio. Only that panel loads this script.
import { Call } from "./call";
import { showControls } from "./controls";
import type { Model } from "./protocol";
import style from "./voice.css?text";

export default () => {
  let call: Call;
  return {
    initialize({ model, signal }: { model: Model; signal: AbortSignal }) {
      const sheet = document.head.appendChild(document.createElement("style"));
      sheet.textContent = style;
      signal.addEventListener("abort", () => sheet.remove());
      call = new Call(model, signal);
    },
    render({ el, signal }: { el: HTMLElement; signal: AbortSignal }) {
      showControls(call, el, signal);
    },
  };
};
